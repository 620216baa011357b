"""The text that each service's request schema takes."""

from typing import Annotated

from pydantic import Field

from trueup.model.fields import Accepts

_PRINTABLE = r"[^\x00-\x1f\x7f-\x9f\u2028\u2029]"
_KEY = "letters, digits, spaces and `-_:.`"

TRIMMED_NAME = Accepts(rf"(?!\s){_PRINTABLE}+(?<!\s)", "one line, with no space at either end")
ONE_LINE = Accepts(rf"{_PRINTABLE}*", "one line, without tabs")
NOVA_KEYS = Accepts(r"[a-zA-Z0-9_:. -]{1,255}", f"up to 255 {_KEY}")
NOVA_TAGS = Accepts(r"[^,/]{1,60}", "up to 60 characters, without `,` and `/`", most=50)
NOVA_ZONE = Accepts(r"[^:]{1,255}", "a name without `:`")
KEYPAIR_NAME = Accepts(r"(?! )[a-zA-Z0-9_@. -]+(?<! )", "letters, digits, spaces and `-_@.`")
FLAVOR_ID = Accepts(r"(?! )[a-zA-Z0-9_. -]{1,255}(?<! )", "letters, digits, spaces and `-_.`")
CINDER_KEYS = Accepts(r"[a-zA-Z0-9_:. /-]{1,255}", f"up to 255 {_KEY}, and `/`")
NEUTRON_TAGS = Accepts(r"(?s).{0,255}", "up to 255 characters", most=50)
GLANCE_TAGS = Accepts(r"(?s).{0,255}", "up to 255 characters")
PROJECT_TAGS = Accepts(r"[^,/]{1,255}", "up to 255 characters, without `,` and `/`", most=80)

PortNumber = Annotated[int, Field(ge=1, le=65535)]
