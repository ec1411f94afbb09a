"""A model that can't be downloaded skips its test. In CI, a run of nothing but skips fails."""

import os

import pytest

from mmovar.models.encoders.places import DownloadError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except DownloadError as error:
        pytest.skip(str(error))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin('terminalreporter')
    if os.environ.get('CI') and not reporter.stats.get('passed'):
        reporter.write_line('No real model was tested.')
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
