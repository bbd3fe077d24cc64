import sys

from benchtasks.cli import main

sys.exit(main())
