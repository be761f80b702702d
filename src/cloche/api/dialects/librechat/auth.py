"""Who is calling: the user in a token that LibreChat signed, or else one of cloche's own keys."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from fastapi import Request

from cloche.api.kit.auth import presented_key
from cloche.api.kit.routing import by_key
from cloche.core.actors import checked_tenant, checked_user
from cloche.core.callers import Caller
from cloche.core.errors import InvalidInput, Unauthorized
from cloche.core.settings import Settings

PublicKey = Ed25519PublicKey | RSAPublicKey
MAX_LIFETIME_S = 300
_CLOCK_SKEW_S = 30
_SETTING = "librechat_public_key_file"


def read_public_key(settings: Settings) -> PublicKey | None:
    """At the server's start, so that a wrong file stops it."""
    if (path := settings.librechat_public_key_file) is None:
        return None
    checked_tenant(settings.librechat_tenant)
    try:
        key: object = load_pem_public_key(path.read_bytes())
    except OSError as error:
        raise InvalidInput(f"Cannot read {path} ({_SETTING}): {error.strerror}.", param=_SETTING) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PublicKey):
        raise InvalidInput(
            f"{path} ({_SETTING}) is not an Ed25519 or RSA public key. `openssl pkey -in PRIVATE -pubout` writes one.",
            param=_SETTING,
        )
    return key


def token_in(request: Request) -> str | None:
    token = presented_key(request) or ""
    return token if token.startswith("eyJ") and token.count(".") == 2 else None


async def by_token_or_key(request: Request) -> Caller:
    if (token := token_in(request)) is None:
        return await by_key(request)
    if (key := request.app.state.librechat_key) is None:
        raise Unauthorized("LibreChat's token cannot be checked. Set CLOCHE_LIBRECHAT_PUBLIC_KEY_FILE.")
    return Caller(request.app.state.engine.settings.librechat_tenant, user=_user_in(token, key))


def _user_in(token: str, key: PublicKey) -> str:
    import jwt  # most servers never see a token

    try:
        claims = jwt.decode(
            token,
            key,
            algorithms=["EdDSA" if isinstance(key, Ed25519PublicKey) else "RS256"],
            issuer="librechat",
            audience="codeapi",
            leeway=_CLOCK_SKEW_S,
            options={"require": ["exp", "iat", "sub"]},
        )
    except jwt.PyJWTError as error:
        raise Unauthorized(f"LibreChat's token was refused: {str(error)[:200]}.") from None
    if int(claims["exp"]) - int(claims["iat"]) > MAX_LIFETIME_S:
        raise Unauthorized(f"LibreChat's token was refused: it lasts more than {MAX_LIFETIME_S} seconds.")
    return checked_user(claims["sub"])
