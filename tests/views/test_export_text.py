"""The YAML that an export is written in."""

import unicodedata

from hypothesis import example, given
from hypothesis import strategies as st

from trueup.files.yaml_stack import parse_untrusted
from trueup.provider.connection import installed
from trueup.stacks.export.text import stack_text

PIECES = ["${", "$${", "$", "}", "var.x", "\n", " ", "#", ": ", "'", '"', "\\", "\x85", "\u2028"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)
texts = texts.map(lambda text: unicodedata.normalize("NFC", text))


@given(key=texts, value=texts, remark=texts)
@example(key="<<", value="0o17", remark="\nstack: other")
@example(key="null", value="1e3", remark="")
def test_any_text_reads_back_as_it_was(key, value, remark):
    values = {key: [value]}
    text = stack_text({"stack": "s", "outputs": {"o": values}}, remark, [remark])

    description = parse_untrusted(text, "export", {}, installed())

    assert description.problems == []
    assert (description.name, description.outputs["o"].value) == ("s", values)
