"""Ship ``configs/`` inside the package. Everything else is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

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
)
