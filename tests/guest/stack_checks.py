"""Questions about the stacks in a recording."""

KERNEL = "Kernel"


def _functions(sample, in_kernel):
    frames = sample.stackTrace.frames if sample.stackTrace else ()
    return tuple(frame.method.name for frame in frames if (frame.type == KERNEL) == in_kernel)


def kernel_functions(sample):
    return _functions(sample, True)


def user_functions(sample):
    return _functions(sample, False)


def share_complete(events):
    """The figure of `record` and `report`: only a thread with no user context is left out."""
    stacks = [e.stackTrace for e in events if e.cut or user_functions(e)]
    assert stacks
    return sum(not stack.truncated for stack in stacks) / len(stacks)


def _matches(functions, pattern):
    if ... not in pattern:
        return list(functions) == pattern
    gap = pattern.index(...)
    return list(functions[:gap]) == pattern[:gap] and any(
        _matches(functions[start:], pattern[gap + 1 :]) for start in range(gap, len(functions) + 1)
    )


def assert_callers(sample, function, pattern):
    """The stack is complete, and above `function` it is `pattern`, in which ... is any frames."""
    callers = sample.functions[sample.functions.index(function) + 1 :]
    assert sample.complete and _matches(callers, pattern), sample.stackTrace
