"""Finding a stack and an access key: the environment, a profile file, or a running `fanlog dev`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from fanlog.errors import NotConfigured

DEFAULT_REGION = "us-east-1"
_VARIABLES = ("FANLOG_URL", "FANLOG_ACCESS_KEY_ID", "FANLOG_SECRET_ACCESS_KEY")


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    access_key_id: str
    secret_access_key: str
    region: str = DEFAULT_REGION

    def __repr__(self) -> str:
        return f"Profile(url={self.url!r}, access_key_id={self.access_key_id!r}, region={self.region!r})"


class _DevAccount(msgspec.Struct, rename="camel"):
    access_key_id: str
    secret_access_key: str


class _DevStack(msgspec.Struct):
    url: str
    region: str
    accounts: Annotated[list[_DevAccount], msgspec.Meta(min_length=1)]


def find_profile(name: str | None = None, environ: Mapping[str, str] = os.environ) -> Profile:
    """The first of: the profile named here, the FANLOG_ variables, FANLOG_PROFILE, `fanlog dev`, `default`.

    A local stack comes before the default profile, so that an experiment never lands in production.
    """
    path = profiles_path(environ)
    if name:
        return _named(name, path)
    if any(environ.get(variable) for variable in _VARIABLES):
        return _from_variables(environ)
    if name := environ.get("FANLOG_PROFILE"):
        return _named(name, path)
    if found := dev_file(environ):
        return _from_dev_file(found)
    if "default" in _read_profiles(path):
        return _named("default", path)
    raise NotConfigured(
        f"No Fanlog stack is configured. Run `fanlog dev` in this folder, set {', '.join(_VARIABLES)}, "
        f"or add a [default] profile to {path}."
    )


def profiles_path(environ: Mapping[str, str] = os.environ) -> Path:
    if path := environ.get("FANLOG_PROFILES_FILE"):
        return Path(path)
    return Path(environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "fanlog" / "profiles.toml"


def _from_variables(environ: Mapping[str, str]) -> Profile:
    if missing := [variable for variable in _VARIABLES if not environ.get(variable)]:
        raise NotConfigured(f"Set {' and '.join(missing)} too, or none of {', '.join(_VARIABLES)}.")
    url, key, secret = (environ[variable].strip() for variable in _VARIABLES)
    return Profile(url, key, secret, environ.get("FANLOG_REGION") or DEFAULT_REGION)


def _read_profiles(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise NotConfigured(f"Cannot read {path}: {error}") from error


def _named(name: str, path: Path) -> Profile:
    profiles = _read_profiles(path)
    if name not in profiles:
        known = f" It has: {', '.join(profiles)}." if profiles else ""
        raise NotConfigured(f"There is no profile [{name}] in {path}.{known}")
    try:
        return msgspec.convert(profiles[name], Profile)
    except msgspec.ValidationError as error:
        raise NotConfigured(f"Profile [{name}] in {path} is invalid: {error}") from error


def dev_file(environ: Mapping[str, str] = os.environ) -> Path | None:
    """The dev.json of `fanlog dev`: under FANLOG_DATA, or else in this folder or one above it."""
    if data := environ.get("FANLOG_DATA"):
        return Path(data) / "dev.json"
    here = Path.cwd()
    candidates = (folder / ".fanlog" / "dev.json" for folder in (here, *here.parents))
    return next((path for path in candidates if path.is_file()), None)


def _from_dev_file(path: Path) -> Profile:
    try:
        stack = msgspec.json.decode(path.read_bytes(), type=_DevStack)
    except (OSError, msgspec.DecodeError) as error:
        raise NotConfigured(f"Cannot read {path}, which `fanlog dev` writes once ready: {error}") from error
    account = stack.accounts[0]
    return Profile(stack.url, account.access_key_id, account.secret_access_key, stack.region)
