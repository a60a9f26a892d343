"""Validation of what users write, with errors that name the option and the bound it broke."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from robotd.errors import RobotdError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

# Names become file names and topics, so they hold no separators.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$", max_length=80)]


def _is_address(text: str) -> str:
    if not (found := re.fullmatch(r"[\w.-]+:([0-9]{1,5})", text)) or int(found[1]) > 65534:
        raise ValueError('is no address and port. Write it like "192.168.1.20:5560"')
    return text


Address = Annotated[str, AfterValidator(_is_address)]


class Checked(BaseModel):
    """A record that takes no unknown options and no non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def check[T: BaseModel](model: type[T], data: object, source: str) -> T:
    """Validate `data`; `source` tells the user where it came from."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise RobotdError(f"{source}: {explain(error, model)}") from None


def explain(error: ValidationError, model: type[BaseModel] | None = None) -> str:
    return " ".join(_sentence(problem, model) for problem in error.errors()[:5])


def resolve(node: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """A JSON Schema node as what it stands for: a union's first member, a reference's target."""
    node = node.get("anyOf", [node])[0]
    return dict(root["$defs"][node["$ref"].rsplit("/", 1)[1]]) if "$ref" in node else node


def _sentence(problem: "ErrorDetails", model: type[BaseModel] | None) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]") or "The content"
    given, bounds = f"{problem['input']!r:.60}", problem.get("ctx", {})
    match problem["type"]:
        case "missing":
            return f"{key} is missing."
        case "extra_forbidden":
            valid = f" Valid there: {_options(model, problem['loc'][:-1])}." if model else ""
            return f"{key} is not an option.{valid}"
        case "less_than_equal":
            return f"{key} is {problem['input']}; the most allowed is {bounds['le']:g}."
        case "greater_than_equal":
            return f"{key} is {problem['input']}; the least allowed is {bounds['ge']:g}."
        case "string_pattern_mismatch":
            return f"{key} is {given}; use letters, digits and . _ + - only."
        case "value_error":
            return f"{key} {bounds['error']}."
    return f"{key} is {given}; {problem['msg'][0].lower()}{problem['msg'][1:]}."


def _options(model: type[BaseModel], path: tuple[int | str, ...]) -> str:
    root = model.model_json_schema()
    node = root
    for part in path:
        anonymous = [*node.get("patternProperties", {}).values(), node.get("items", {})]
        node = resolve(node.get("properties", {}).get(part, anonymous[0]), root)
    return ", ".join(node.get("properties", {}))
