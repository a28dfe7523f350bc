"""How an account's portal looks, and which sites may frame it."""

import re
from base64 import b64decode
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fanlog_service.accounts.store import account_partition
from fanlog_service.aws.items import Key
from fanlog_service.errors import Invalid, shown
from fanlog_service.platform import Platform
from fanlog_service.topology import CONTROL_TABLE
from fanlog_service.web.model import Model

MAX_LOGO_BYTES = 64 * 1024

_DATA_URL = re.compile(r"data:(image/(?:png|jpeg|webp|svg\+xml))(?:;charset=[\w-]+)?;base64,(.+)", re.DOTALL)
# It goes into a header as it is, so nothing here may end a directive.
_ORIGIN = re.compile(r"https?://(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?")
_Color = Annotated[
    str, Meta(pattern=r"^(?!.*\n)#[0-9A-Fa-f]{6}$", description="it must be a colour like #0b57d0")
]


class NewBranding(Model):
    """`logo` is a base64 data URL of a PNG, JPEG, WebP or SVG image, of up to 64 KiB."""

    name: Annotated[str, Meta(min_length=1, max_length=80)] | None = None
    color: _Color | None = None
    logo: str | None = None
    frame_origins: Annotated[tuple[Annotated[str, Meta(max_length=200)], ...], Meta(max_length=20)] = ()


class Logo(Struct, frozen=True):
    content_type: str
    image: bytes


class Branding(Struct, frozen=True):
    name: str | None = None
    color: str | None = None
    logo: Logo | None = None
    frame_origins: tuple[str, ...] = ()

    @classmethod
    def of(cls, new: NewBranding) -> "Branding":
        logo = None if new.logo is None else _logo(new.logo)
        origins = tuple(dict.fromkeys(map(_origin, new.frame_origins)))
        return cls(new.name, new.color and new.color.lower(), logo, origins)


def _logo(data_url: str) -> Logo:
    parsed = _DATA_URL.fullmatch(data_url.strip())
    if parsed is None:
        raise Invalid("logo: it must be a PNG, JPEG, WebP or SVG image in a URL like data:image/png;base64,…")
    try:
        # The `base64` command breaks its output into lines.
        image = b64decode("".join(parsed[2].split()), validate=True)
    except ValueError as error:
        raise Invalid(f"logo: it is not valid base64 ({error})") from None
    if len(image) > MAX_LOGO_BYTES:
        raise Invalid(f"logo: the image is {len(image):,} bytes; the limit is {MAX_LOGO_BYTES:,}")
    return Logo(parsed[1], image)


def _origin(text: str) -> str:
    origin = text.strip().lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise Invalid(f"frameOrigins: {shown(text)} is not an origin like https://app.example.com")
    return origin


def _key(account_id: str) -> Key:
    return Key(account_partition(account_id), "PORTAL")


class BrandingStore:
    def __init__(self, platform: Platform) -> None:
        self._table = platform.table(CONTROL_TABLE)

    def get(self, account_id: str) -> Branding:
        item = self._table.get(_key(account_id))
        return msgspec.msgpack.decode(item["doc"], type=Branding) if item else Branding()

    def put(self, account_id: str, branding: Branding) -> None:
        self._table.write(self._table.put(_key(account_id), {"doc": msgspec.msgpack.encode(branding)}))
