"""The rates of control-plane calls."""

from harness.aws.strict.allowance import Allowances
from harness.aws.strict.calls import Refusal, stream_of


class CallRates:
    def __init__(self, rates, error_code):
        self.rates = rates
        self.error_code = error_code
        self.allowances = Allowances()

    def __call__(self, call, forward):
        if call.operation in self.rates:
            rate, members = self.rates[call.operation]
            request = call.json | {"Stream": stream_of(call.json)}
            if not self.allowances[call.operation, *map(request.get, members)].take_one(rate):
                raise Refusal(self.error_code, "Rate exceeded", throttled=True)
        return forward(call)
