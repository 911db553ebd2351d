from pathlib import Path


def peak_bytes():
    """Not getrusage, whose peak includes that of the process that started this one."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
