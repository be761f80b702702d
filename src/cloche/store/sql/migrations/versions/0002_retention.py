"""Records have fields that revision 0001 does not know."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
