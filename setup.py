"""Ship ``configs/`` inside the package, and what mim looks for. The rest is in pyproject.toml."""

import json
import re
from pathlib import Path

from setuptools import find_namespace_packages, setup
from setuptools.command.build_py import build_py

TOOL = """import sys

from mmovar.cli import main

if __name__ == '__main__':
    sys.exit(main([{!r}, *sys.argv[1:]]))
"""


class BuildWithMim(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            write_for_mim(Path(self.build_lib, 'mmovar', '.mim'))


def write_for_mim(folder: Path) -> None:
    """Write the tools, an index, and a name for each config, since mim ignores their folders."""
    for name in ('tools', 'configs'):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for tool in ('train', 'test'):
        (folder / f'tools/{tool}.py').write_text(TOOL.format(tool))
    models = []
    for path in sorted(Path('configs').glob('[!_]*/**/*.py')):
        method, name = path.parts[1], f'{path.parts[1]}_{path.stem}'
        (folder / f'configs/{name}.py').write_text(f"_base_ = '../../{path.as_posix()}'\n")
        model = {'Name': name, 'In Collection': method, 'Config': f'configs/{name}.py'}
        if method != 'clip' and (data := re.match(r'([a-z]+\d+)_(zs|fs|b2n)', path.stem)):
            model['Metadata'] = {'Training Data': data[1]}
        models.append(model)
    methods = [{'Name': name} for name in dict.fromkeys(each['In Collection'] for each in models)]
    index = json.dumps({'Collections': methods, 'Models': models}, indent=1)  # JSON is YAML.
    (folder / 'model-index.yml').write_text(index)


setup(
    packages=[
        *find_namespace_packages(include=['mmovar', 'mmovar.*'], exclude=['*.__pycache__']),
        'mmovar.configs',
        *(
            f'mmovar.configs.{name}'
            for name in find_namespace_packages('configs', exclude=['*__pycache__'])
        ),
    ],
    package_dir={'mmovar': 'mmovar', 'mmovar.configs': 'configs'},
    package_data={
        '': ['*.c', '*.h', '*.csv', '*.json', '*.html', '*.css', '*.js', '*.svg', 'py.typed']
    },
    cmdclass={'build_py': BuildWithMim},
)
