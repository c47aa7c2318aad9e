"""Every public name explains its arguments and its result, and the examples in docstrings run."""

import doctest
import inspect
import re
from functools import cached_property

import pytest
import torch

import debategraph as dg

MODULES = (dg, dg.nn, dg.losses, dg.datasets, dg.transforms)
NAMES = {
    name: getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
}
MAIN = "read_threads GraphBuilder DebateDataset DebateEncoder build train embed predict table"
MAIN += " search Objective MetaPathConv HierarchicalLoss SSLCLLoss OrdinalLogLoss"


def members(name):
    """A public name, and those of its methods that are written here and are not PyTorch's hooks."""
    value = NAMES[name]
    yield name, value
    for key, member in vars(value).items() if inspect.isclass(value) else ():
        member = getattr(member, "__func__", member)
        inherited = key != "forward" and any(hasattr(base, key) for base in value.__bases__)
        is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_code and not key.startswith("_") and not inherited:
            yield f"{name}.{key}", member


def omissions(value):
    text = inspect.getdoc(value) or ""
    if not text:
        return ["a docstring"]
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return []
    signature = inspect.signature(value)
    explained = " ".join(re.findall(r"^ +([*\w, ]+):", text, re.MULTILINE))
    names = set(signature.parameters) - {"self", "cls"} - set(re.findall(r"\w+", explained))
    missing = sorted(name for name in names if not name.startswith("_"))
    gives = signature.return_annotation not in (None, "None") and not inspect.isclass(value)
    if gives and not re.search(r"^(Returns|Yields):", text, re.MULTILINE):
        missing.append("its result")
    return missing


@pytest.mark.parametrize("name", NAMES)
def test_arguments_and_result_are_explained(name):
    assert {key: lacks for key, value in members(name) if (lacks := omissions(value))} == {}


@pytest.mark.parametrize("name", NAMES)
def test_examples_run(name, in_workspace):
    names = {"dg": dg, "torch": torch}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(NAMES[name], name, globs=names):
        runner.run(test)
    assert runner.failures == 0
    assert runner.tries > 0 or name not in MAIN.split()
