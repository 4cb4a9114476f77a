"""Builds an environment in which nothing on the user's machine changes what git does."""

import os

from iris_batch.secrets import without_secrets

_DROPPED_PREFIXES = ("GIT_", "SSH_ASKPASS", "XDG_CONFIG_HOME", "NETRC", "CURL_")
_FIXED = {
    "HOME": os.devnull,  # No .gitconfig and no .netrc.
    "GIT_DIR": os.devnull,  # No surrounding repository.
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "LC_ALL": "C",  # Failures are told apart by git's English messages.
}


def git_environment() -> dict[str, str]:
    env = {
        name: value
        for name, value in without_secrets(os.environ).items()
        if not name.startswith(_DROPPED_PREFIXES)
    }
    # A relocated git needs this to find its helpers, but an outdated value would hide them.
    helpers = os.environ.get("GIT_EXEC_PATH", "")
    programs = (f"{helpers}/git-remote-https", f"{helpers}/git-remote-http")
    if helpers and any(map(os.path.exists, programs)):
        env["GIT_EXEC_PATH"] = os.path.abspath(helpers)
    # It changes no digest, and some libraries can open only one of the formats.
    if ref_format := os.environ.get("GIT_DEFAULT_REF_FORMAT"):
        env["GIT_DEFAULT_REF_FORMAT"] = ref_format
    return env | _FIXED


def config_parameters(*settings: str) -> str:
    """Returns a value for GIT_CONFIG_PARAMETERS, which acts like `-c` but shows in no argument."""
    return " ".join(_quoted(setting) for setting in settings)


def config_pairs(*settings: tuple[str, str]) -> str:
    """Is like `config_parameters`, for keys that may contain an equals sign."""
    return " ".join(f"{_quoted(key)}={_quoted(value)}" for key, value in settings)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"
