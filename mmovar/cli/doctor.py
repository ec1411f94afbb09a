"""Show versions, devices and repairs, and check videos, training and the kernels."""

import argparse
from itertools import groupby

from mmovar.cli.terminal import printable, results_stream
from mmovar.research.demo.methods import TITLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--all-methods', action='store_true', help='check a mixed-precision step of every method'
    )


def run(arguments: argparse.Namespace) -> int:
    from mmovar.research.diagnosis.doctor import examine

    methods = [method for method in TITLES if arguments.all_methods and method != 'clip']
    failures = 0
    # Plain lines, each printed at once: a broken library may be rich, or may crash the process.
    with results_stream() as stream:
        for section, findings in groupby(examine(methods), key=lambda finding: finding.section):
            print(section, file=stream)
            for finding in findings:
                verdict = {None: '', True: 'ok: ', False: 'FAILED: '}[finding.passed]
                detail = '\n    '.join(map(printable, finding.detail.splitlines()))
                print(f'  {finding.subject:<24} {verdict}{detail}', file=stream, flush=True)
                failures += finding.passed is False
        print(f'Checks failed: {failures}.' if failures else 'All checks passed.', file=stream)
    return 1 if failures else 0
