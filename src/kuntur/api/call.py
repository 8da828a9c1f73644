"""The program of an Executor's job. It travels with the job, so the machine needs no Kuntur.

Usage: python call.py CALL_FILE RESULT_FILE
"""

from __future__ import annotations

import os
import pickle
import sys
import traceback


def main(call_file: str, result_file: str) -> None:
    """The result is the text of a traceback, empty on success, and the pickled value or exception."""
    # It is there from the start, so that a crash is told as a crash, and not as a missing output.
    with open(result_file, "wb") as result:
        import cloudpickle

        try:
            with open(call_file, "rb") as call:
                sys.path[:1] = [folder for folder in pickle.load(call) if os.path.exists(folder)]
                function, arguments, keywords = pickle.load(call)
            outcome = "", cloudpickle.dumps(function(*arguments, **keywords))
        except BaseException as error:
            told = traceback.format_exc()
            try:
                outcome = told, cloudpickle.dumps(error)
            except Exception:
                outcome = told, cloudpickle.dumps(RuntimeError(repr(error)))
        pickle.dump(outcome, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
