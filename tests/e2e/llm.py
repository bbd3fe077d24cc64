"""The tiny language models, and the options that check their tokens."""

import json

import numpy as np

from tests.e2e.command import ROOT

LLM = ROOT / "tests/data/llm"
DYNAMIC, STATIC = LLM / "llama_dynamic.pte", LLM / "llama_static.pte"
QUANTISED, GGUF = LLM / "llama_chunked_q4.pte", LLM / "llama_tiny.gguf"
SHORT = ("--prompt-tokens=8", "--new-tokens=4")


def eager(folder, name="expected.json", dtype="int64"):
    """The tokens that PyTorch makes, and the options for its prompt and for those tokens."""
    told = json.loads((LLM / name).read_text())
    np.save(folder / "prompt.npy", np.array([told["prompt"]], dtype))
    np.save(folder / "tokens.npy", told["greedy"])
    return told["greedy"], ("--input", folder / "prompt.npy"), ("--expect", folder / "tokens.npy")


def generation(case):
    return case["processes"][0]["generation"]


def values(case):
    return {name: one["value"] for name, one in case["metrics"].items()}
