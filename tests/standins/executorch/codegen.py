import importlib
import sys
from pathlib import Path

importlib.import_module("torchgen")
operators = " ".join(Path("operators.txt").read_text().split())
Path(sys.argv[1]).write_text(f'#define OPERATORS "{operators}"\n')
