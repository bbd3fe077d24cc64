"""Inputs and expected outputs, given as the options give them."""

from benchtasks.runtimes import outputs, signature, sources
from benchtasks.runtimes.base import Model, Settings, Signature

BARE = Model(files={}, entry="model", backends=())


def settled(declared, *inputs, **asked):
    return signature.settle(BARE, declared, Settings(inputs=tuple(map(str, inputs)), **asked))


def read_inputs(paths, specs):
    return settled(Signature(specs and tuple(specs)), *paths).tensors


def check_expected(paths, model):
    outputs.check_expected(sources.samples(Settings(expect=tuple(paths))), model)


def verify(given, paths, rtol, atol, rounding=None, **more):
    asked = Settings(expect=tuple(map(str, paths)), rtol=rtol, atol=atol, **more)
    return outputs.verify({"": given}, sources.samples(asked), asked, rounding)


def differ(first, second, rtol, atol):
    return outputs.judge({"": first}, {"": second}, Settings(rtol=rtol, atol=atol)).difference


non_finite = outputs.non_finite
