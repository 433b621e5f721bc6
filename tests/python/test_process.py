"""Signals, the GIL, exiting and forking, each in a process of its own."""

import signal

import pytest

from harness.aws.environment import shard_id
from harness.aws.proxy import Proxy
from harness.base.waiting import wait_for
from harness.tables.items import create_table

SHARD = shard_id(0)
UNREAD = ("TRIM_HORIZON", 0)

READERS = {
    "loop": """
        with make() as consumer:
            for batch in consumer:
                print(batch[0].data.decode())
        """,
    "run": "make().run(lambda batch: print(batch[0].data.decode()))",
    "threads": "make(handler_threads=3).run(lambda batch: print(batch[0].data.decode()))",
    "asyncio": """
        import asyncio
        async def main():
            async with make() as consumer:
                async for batch in consumer:
                    print(batch[0].data.decode())
        asyncio.run(main())
        """,
    "another thread": """
        import threading
        def read():
            for batch in consumer:
                print(batch[0].data.decode())
        with make() as consumer:
            thread = threading.Thread(target=read)
            thread.start()
            thread.join()
        """,
}


def ended_quietly(process, code=0):
    assert (process.wait(), process.log) == (code, "")


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_signal_stops_it_cleanly(script, put, table, reader, how):
    places = put("a")
    process = script(READERS[reader])
    process.wait_for_lines(1)
    wait_for("the checkpoint", lambda: table.checkpoint(SHARD) == places[0])
    process.popen.send_signal(how)
    if how == signal.SIGTERM:
        ended_quietly(process)
    else:
        assert (process.wait(), process.log.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert table.owners() == {SHARD: None}


def test_sigterm_lets_the_batch_in_hand_finish_and_starts_no_other_consumer(script, put, table):
    places = put("a", "b")
    process = script("""
        import os, signal
        while True:
            with make(max_records=1) as consumer:
                for batch in consumer:
                    os.kill(os.getpid(), signal.SIGTERM)
                    print(batch[0].data.decode())
            print("closed")
        """)
    ended_quietly(process)
    assert (process.output, table.checkpoint(SHARD)) == ([b"a", b"closed"], places[0])


def test_sigterm_ends_a_program_that_has_other_things_to_do(script, put, table):
    put("a")
    process = script("""
        import threading, time
        threading.Thread(target=make().run, args=(print,)).start()
        time.sleep(600)
        """)
    process.wait_for_lines(1)
    process.popen.terminate()
    ended_quietly(process, 128 + signal.SIGTERM)
    assert table.owners() == {SHARD: None}


def test_the_applications_own_handler_is_left_alone_and_ours_is_taken_back(script):
    process = script("""
        import os, signal
        with make(stop_when_caught_up=True) as consumer:
            list(consumer)
        print(signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)
        signal.signal(signal.SIGTERM, lambda *_: print("mine"))
        with make() as consumer:
            consumer.poll(0)
            os.kill(os.getpid(), signal.SIGTERM)
            print(consumer.poll(0.5), consumer.ended)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        unstarted = make()
        os.kill(os.getpid(), signal.SIGTERM)
        print("alive")
        """)
    ended_quietly(process, -signal.SIGTERM)
    assert process.output == [b"True", b"mine", b"None False"]


def test_leases_are_renewed_while_python_holds_the_gil_for_a_minute(script, put, table):
    places = put("a")
    process = script("""
        import boto3, ctypes, logging
        logging.getLogger("tailrace").setLevel("DEBUG")
        with make(session=boto3.Session(), stop_after_records=1, worker_id="busy") as consumer:
            for batch in consumer:
                print("holding")
                ctypes.PyDLL(None).sleep(60)  # Unlike CDLL, this keeps the GIL.
        print(consumer.snapshot().fleet.leases_lost)
        """)
    process.wait_for_lines(1)
    counters = set()

    def watch():
        counters.add(table.leases()[SHARD]["leaseCounter"]["N"])
        return not process.running

    wait_for("the script", watch, timeout=120, interval=1)
    assert (process.wait(), process.output, table.checkpoint(SHARD)) == (0, [b"holding", b"0"], places[0])
    assert len(counters) >= 12  # One every 3.3 s, and a lease lasts 10.


@pytest.mark.parametrize(
    ("ending", "code"), [("pass", 0), ("raise SystemExit(7)", 7), ("cycle = [consumer]; cycle.append(cycle)", 0)]
)
def test_one_that_is_never_closed_hands_its_shards_on_at_exit(script, put, table, ending, code):
    places = put("a", "b")
    process = script(f"""
        consumer = make(max_records=1)
        batches = iter(consumer)
        next(batches), next(batches)
        {ending}
        """)
    ended_quietly(process, code)
    assert (table.checkpoint(SHARD), table.owners()) == (places[0], {SHARD: None})


def test_it_exits_while_daemon_threads_are_using_it(aws, script, put, name):
    put("a")
    create_table(aws, name, {"id": {"S": "a"}})
    for _ in range(5):
        process = script(f"""
            import threading, time
            def for_ever(work):
                while True:
                    work()
            consumer, table, reading = make(), tailrace.Table({name!r}), threading.Event()
            for work in (consumer.snapshot, lambda: table.put_item(Item={{"id": "a"}})):
                threading.Thread(target=for_ever, args=(work,), daemon=True).start()
            threading.Thread(target=lambda: list(consumer), daemon=True).start()
            time.sleep(0.5)
            """)
        ended_quietly(process)


def test_it_exits_though_a_handler_never_returns(script, put, table):
    put("a")
    process = script("""
        import threading
        stuck = threading.Event()
        def handle(batch):
            stuck.set()
            threading.Event().wait()
        threading.Thread(target=make(shutdown_grace_millis=100).run, args=(handle,), daemon=True).start()
        stuck.wait()
        """)
    assert (process.wait(), table.checkpoint(SHARD), table.owners()) == (0, UNREAD, {SHARD: None})
    assert "a handler has not returned" in process.log


def test_ctrl_c_interrupts_a_tables_call_and_the_process_exits(aws, python):
    with Proxy(aws.dynamodb) as proxy:
        proxy.inject(lambda call, forward: wait_for("the exit", lambda: not process.running) and forward(call))
        source = "import tailrace; tailrace.Table('orders').get_item(Key={'id': 'a'})"
        process = python("-c", source, aws=aws.but(dynamodb=proxy.url))
        wait_for("the call", lambda: proxy.calls)
        process.popen.send_signal(signal.SIGINT)
        assert (process.wait(), process.log.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


def test_a_child_of_fork_gets_a_clear_error_and_does_the_parent_no_harm(script, put, table):
    places = put("a", "b")
    process = script("""
        import os, signal, sys, warnings
        warnings.simplefilter("ignore")
        with make(max_records=1, stop_after_records=2) as consumer:
            for batch in consumer:
                if batch[0].data == b"a" and not os.fork():
                    for use in (batch.ack, batch.checkpoint, consumer.poll, make, lambda: tailrace.Table("orders")):
                        try:
                            use()
                        except tailrace.ForkError as error:
                            print(error.remedy.split()[0])
                    print(batch[0].data.decode(), signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)
                    sys.exit(3)
                if batch[0].data == b"a":
                    print(os.waitstatus_to_exitcode(os.wait()[1]))
        """)
    ended_quietly(process)
    assert process.output == [b"make"] * 3 + [b"fork"] * 2 + [b"a True", b"3"]
    assert table.checkpoint(SHARD) == places[1]


def test_a_child_can_use_it_if_nothing_was_at_work_at_the_fork(script, put, table):
    put("a")
    process = script(f"""
        import logging, multiprocessing, sys, warnings
        warnings.simplefilter("ignore")
        def child():
            logging.basicConfig(level="INFO", stream=sys.stdout, format="%(name)s")
            print([record.data for batch in make(stop_when_caught_up=True) for record in batch])
            print("Item" in unused.get_item(Key={{"leaseKey": {SHARD!r}}}))
            try:
                used.get_item(Key={{"leaseKey": "x"}})
            except tailrace.ForkError:
                print("refused")
        with make() as consumer:
            consumer.poll()
        used, unused = tailrace.Table({table.name!r}), tailrace.Table({table.name!r})
        used.get_item(Key={{"leaseKey": "x"}})
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        """)
    ended_quietly(process)
    assert b"tailrace" in process.output
    assert [line for line in process.output if line != b"tailrace"] == [b"[b'a']", b"True", b"refused"]


def test_closing_in_a_signal_handler_that_interrupts_logging_does_not_deadlock(script, put, table):
    put("a")
    process = script("""
        import logging, os, signal
        class Interrupted(logging.Handler):
            def emit(self, line):
                if line.name == "root":
                    os.kill(os.getpid(), signal.SIGUSR1)
        logging.basicConfig(level="INFO", handlers=[Interrupted()])
        consumer = make()
        signal.signal(signal.SIGUSR1, lambda *_: consumer.close())
        for batch in consumer:
            logging.info("a batch")
        """)
    ended_quietly(process)
    assert table.owners() == {SHARD: None}
