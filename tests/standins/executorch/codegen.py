import importlib.metadata
import sys
from pathlib import Path

from torch_pin import TORCH_VERSION

importlib.import_module("torchgen")
# The real kernels compile only against the headers of the release that the checkout pins.
if importlib.metadata.version("torch").partition("+")[0] != TORCH_VERSION:
    sys.exit("error: these are the headers of another PyTorch")
operators = " ".join(Path("operators.txt").read_text().split())
Path(sys.argv[1]).write_text(f'#define OPERATORS "{operators}"\n')
