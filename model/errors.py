"""The errors a user can act on. Each is one line that names the cause.

SpanjudgeError
├── BadInput      trying again cannot help
└── Unreachable   trying again may help
    └── DiskFull  once there is room
"""


class SpanjudgeError(Exception):
    exit_code = 2


class BadInput(SpanjudgeError):
    exit_code = 2


class Unreachable(SpanjudgeError):
    exit_code = 3


class DiskFull(Unreachable):
    pass
