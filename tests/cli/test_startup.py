import subprocess
import sys

PROGRAM = """
import gc, sys
from mmovar.cli.startup import import_libraries

import_libraries()
assert gc.isenabled()
assert not {'scipy.stats', 'transformers'} & sys.modules.keys()

from mmaction.datasets.transforms.pose_transforms import mode
from scipy.stats import binomtest
from transformers import AutoConfig

assert mode([1, 2, 2]).mode == 2
"""


def test_libraries_that_are_put_off_still_work():
    subprocess.run([sys.executable, '-c', PROGRAM], check=True)
