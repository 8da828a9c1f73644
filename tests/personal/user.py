"""A new user: an empty folder, no configuration, and the commands."""

import os
import subprocess
from pathlib import Path

from pool import processes


class User:
    def __init__(self, folder, commands=None):
        self.folder, self.home = folder, folder / "pool"
        self.env = {**os.environ, "KUNTUR_HOME": str(self.home)}
        if commands:
            self.env["PATH"] = f"{commands}:/usr/bin:/bin"

    def start(self, *command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes | options)

    def run(self, *command):
        with self.start(*command) as process:
            out, err = process.communicate(timeout=120)
        assert "Traceback" not in err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def out(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, done
        return done.stdout.strip()

    def write(self, name, text):
        (self.folder / name).write_text(text)
        if text.startswith("#!"):
            (self.folder / name).chmod(0o755)

    def processes(self):
        """pid -> command line, of every process that belongs to this user's pool or its jobs."""
        found, mark = {}, str(self.home).encode()
        for pid, (_, command) in processes().items():
            try:
                if mark in Path(f"/proc/{pid}/environ").read_bytes():
                    found[pid] = command
            except OSError:
                continue
        return found
