"""Lets setup.py build for Windows under Wine, which has no compiler. See check-platforms.

Under Wine, `cross_compile.py FILE ARGUMENT...` stands in for gcc, and adds its arguments to FILE.
On Linux, `cross_compile.py FILE` gives each of them to Debian's MinGW-w64.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

record, *arguments = sys.argv[1:]
if arguments == ["-dumpmachine"]:
    print("x86_64-w64-mingw32")
elif os.name == "nt":
    with open(record, "a", encoding="utf-8") as file:
        print(json.dumps(arguments), file=file)
else:
    for line in Path(record).read_text(encoding="utf-8").splitlines():
        words = [word.replace("\\", "/").replace("Z:/", "/").replace("z:/", "/") for word in json.loads(line)]
        subprocess.run(["x86_64-w64-mingw32-gcc", *words], check=True)
    os.remove(record)
