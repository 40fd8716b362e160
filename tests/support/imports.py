import subprocess
import sys


def modules_loaded_by(code):
    """In a new process, since this one has loaded everything. What the code prints goes to this one's output."""
    program = f"{code}\nimport sys\nprint(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    *printed, modules = output.splitlines()
    print(*printed, sep="\n")
    return set(modules.split())
