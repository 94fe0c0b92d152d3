import machine
from machine import private_cache as private_cache


def pytest_report_header():
    return f"targets: {', '.join(machine.targets())}"
