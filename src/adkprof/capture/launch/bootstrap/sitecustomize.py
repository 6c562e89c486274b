"""`adkprof run` puts this folder on PYTHONPATH, so that every Python it starts runs this file."""

import os
import sys

import adkprof_bootstrap  # type: ignore[import-not-found]

# The command sees its own path, and the sitecustomize that this one hid.
sys.path[:] = [each for each in sys.path if os.path.normpath(each) != adkprof_bootstrap.FOLDER]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
    sys.modules[__name__] = _this
