"""`kinesisEncoding` against real emulators. The simulator has the rest."""

import pytest


@pytest.mark.parametrize("server", ["kinesis_url", "dynamodb_url", "moto_url"])
def test_an_emulator_that_gets_cbor_wrong_is_read_in_json(request, aws, tailrace, name, server):
    emulator = aws.but(kinesis=request.getfixturevalue(server))
    emulator.put(emulator.create_stream(name), b"hello")
    flags = ["--from=oldest", "--until-caught-up", "--set", "kinesisEncoding=CBOR"]
    result = tailrace.run("consume", name, *flags, aws=emulator)
    assert result.stdout == b"hello\n"
    assert result.stderr.count("in JSON from now on") == 1
