"""Tools and response formats, written as the API appears to show them to the model.

A function becomes a TypeScript-like declaration:

    // Look up the weather.
    type weather = (_: {
    // A city's name
    city: string,
    unit?: "C" | "F", // default: C
    }) => any;
"""

from collections.abc import Iterable, Mapping

from hf_tiktoken.tools.chat import fields
from hf_tiktoken.tools.chat.fields import Fields, compact_json, fields_of, items_of, text_of

MAX_CHARACTERS = 10_000_000
_SCALARS = ("string", "number", "integer", "boolean")
# The API enforces these while it samples, and does not show them in a response format.
_ENFORCED_KEYWORDS = ("additionalProperties", "required")


def tools_section(declarations: Iterable[str]) -> str:
    """The text that declares all of a request's functions."""
    body = "".join(declarations)
    return f"# Tools\n\n## functions\n\nnamespace functions {{\n\n{body}}} // namespace functions"


def declaration(function: Fields, where: str, old_layout: bool) -> str:
    """The declaration of a function, from its `name`, `description` and `parameters`.

    The `old_layout` gives each property a line, indents nested ones and drops their descriptions.
    """
    name = text_of(function.get("name"), f"{where}.name")
    schema = fields_of(function.get("parameters", {}), f"{where}.parameters")
    fields.check_depth(schema, f"{where}.parameters")
    written = _TypeWriter(schema, f"{where}.parameters", old_layout).type_of(schema, depth=0)
    comment = "" if old_layout else _comment(schema, where)
    argument = "" if written in ("object", "any") else f"_: {comment}{written}"
    return f"{_comment(function, where)}type {name} = ({argument}) => any;\n\n"


def is_like_the_cookbooks(function: Fields) -> bool:
    """Whether a valid function has the one shape whose count OpenAI has published: flat and described."""

    def is_described(value: object, keywords: set[str]) -> bool:
        if not isinstance(value, Mapping) or not value.keys() <= keywords:
            return False
        return len((value.get("description") or "").splitlines()) == 1

    schema = function.get("parameters", {})
    return (
        is_described(function, {"name", "description", "parameters"})
        and isinstance(schema, Mapping)
        and schema.keys() <= {"type", "properties", "required"}
        and isinstance(properties := schema.get("properties") or {}, Mapping)
        and all(
            is_described(value, {"type", "description", "enum"})
            and value.get("type") in (("string",) if "enum" in value else _SCALARS)
            for value in properties.values()
        )
    )


def format_section(response_format: Fields, where: str) -> str:
    """The text that gives the model a JSON schema for its reply."""
    name = text_of(response_format.get("name", ""), f"{where}.name")
    schema = fields_of(response_format.get("schema", {}), f"{where}.schema")
    fields.check_depth(schema, f"{where}.schema")
    shown = compact_json(_without_enforced_keywords(schema), f"{where}.schema")
    return f"# Response Formats\n\n## {name}\n\n{_comment(response_format, where)}{shown}"


def _without_enforced_keywords(value: object) -> object:
    if isinstance(value, list):
        return [_without_enforced_keywords(item) for item in value]
    if not isinstance(value, dict):
        return value
    dropped = _ENFORCED_KEYWORDS if value.get("type") == "object" else ()
    return {
        key: _without_enforced_keywords(item)
        for key, item in value.items()
        if key not in dropped or isinstance(item, dict)  # a schema for the values of a mapping
    }


def _comment(described: Fields, where: str) -> str:
    lines = text_of(described.get("description", ""), f"A description in {where}").splitlines()
    return "".join(f"// {line.strip()}\n" for line in lines if line.strip())


class _TypeWriter:
    """Writes the types in one function's JSON schema. `depth` counts the levels of JSON above a value."""

    def __init__(self, root: Fields, where: str, old_layout: bool) -> None:
        self._root = root
        self._where = where
        self._old_layout = old_layout
        self._types_by_reference: dict[str, str] = {}
        self._characters_referred_to = 0

    def type_of(self, value: object, depth: int) -> str:
        if depth > fields.MAX_DEPTH:
            raise fields.too_deep(self._where)
        schema = self._schema(value)
        if "$ref" in schema:
            return self._referred_type(str(schema["$ref"]), depth)
        choices = [
            self._choices(items_of(schema[keyword], f"An {keyword} in {self._where}"), joint, depth)
            for keyword, joint in (("anyOf", " | "), ("oneOf", " | "), ("allOf", " & "))
            if keyword in schema
        ]
        is_only_choices = choices and schema.keys().isdisjoint(("properties", "items"))
        return " & ".join(choices if is_only_choices else [self._own_type(schema, depth), *choices])

    def _own_type(self, schema: Fields, depth: int) -> str:
        if "enum" in schema:
            values = items_of(schema["enum"], f"An enum in {self._where}")
            return " | ".join(compact_json(item, self._where) for item in values)
        if "const" in schema and not (self._old_layout and "type" in schema):
            return compact_json(schema["const"], self._where)
        properties = self._properties(schema)
        kind = schema.get("type", "object" if properties or "properties" in schema else "any")
        written = []
        for name in dict.fromkeys(map(str, kind if isinstance(kind, list) else [kind])):
            if name == "array":
                written.append(self._array(schema, depth))
            elif name == "object" and properties:
                written.append(self._object(schema, properties, depth))
            else:
                written.append("number" if name == "integer" else name)
        return " | ".join(written)

    def _schema(self, value: object) -> Fields:
        """A schema's fields, over those of the definition that it refers to."""
        schema = {} if isinstance(value, bool) else fields_of(value, f"Each schema in {self._where}")
        return {**self._definition(schema["$ref"]), **schema} if "$ref" in schema else schema

    def _choices(self, choices: list[object], joint: str, depth: int) -> str:
        types = [self.type_of(choice, depth + 2) for choice in choices]
        comments = [_comment(self._schema(choice), self._where) for choice in choices]
        if self._old_layout or not any(comments):
            return joint.join(types)
        return "\n" + "".join(
            f"{joint}{kind} {comment}" for kind, comment in zip(types, comments, strict=True)
        )

    def _array(self, schema: Fields, depth: int) -> str:
        items = schema.get("prefixItems", schema.get("items", {}))
        if isinstance(items, list):
            return f"[{', '.join([self.type_of(item, depth + 2) for item in items])}]"
        comment = "" if self._old_layout else _comment(self._schema(items), self._where)
        return f"{comment}{self.type_of(items, depth + 1)}[]"

    def _properties(self, schema: Fields) -> Fields:
        """An object's properties, with those that have no fixed name, as in Pydantic's `dict[str, City]`."""
        where = f"The properties in {self._where}"
        by_pattern = fields_of(schema.get("patternProperties", {}), where)
        others = schema.get("additionalProperties")
        unnamed = {"[key: string]": others} if others and isinstance(others, Mapping) else {}
        return fields_of(schema.get("properties") or {}, where) | by_pattern | unnamed

    def _object(self, schema: Fields, properties: Fields, depth: int) -> str:
        required = set(map(str, items_of(schema.get("required", ()), f"Each required in {self._where}")))
        entries, lines = [], []
        for key, value in properties.items():
            entry = f"{key}{'' if key in required else '?'}: {self.type_of(value, depth + 2)}"
            entries.append(entry)
            lines.append(
                f"  {entry},\n" if self._old_layout and depth else self._line(entry, self._schema(value))
            )
        if self._old_layout or any("// " in line for line in lines):
            return "{\n" + "".join(lines) + "}"
        return "{ " + ", ".join(entries) + " }"

    def _line(self, entry: str, schema: Fields) -> str:
        """A property with its comments, which OpenAI's open-source Harmony library writes in the same way."""
        title = f"// {schema['title']}\n//\n" if "title" in schema and not self._old_layout else ""
        default = schema.get("default")
        if default is not None and not ("enum" in schema and isinstance(default, str)):
            default = compact_json(default, self._where)
        ending = "" if default is None else f" // default: {default}"
        examples = (
            [] if self._old_layout else items_of(schema.get("examples", ()), f"Examples in {self._where}")
        )
        listed = "".join(f"// - {compact_json(example, self._where)}\n" for example in examples)
        listed = listed and f"// Examples:\n{listed}"
        return f"{title}{_comment(schema, self._where)}{listed}{entry},{ending}\n"

    def _definition(self, reference: object) -> Fields:
        """The schema that a reference such as "#/$defs/City" points to; empty for any other reference."""
        target: object = {}
        for number, step in enumerate(text_of(reference, f"A $ref in {self._where}").split("/")[1:]):
            holder = target if number else self._root
            target = holder.get(step) if isinstance(holder, Mapping) else None
        return fields_of(target, self._where) if isinstance(target, Mapping) else {}

    def _referred_type(self, reference: str, depth: int) -> str:
        if reference not in self._types_by_reference:
            # A schema that refers to itself finds this, and so stops.
            self._types_by_reference[reference] = "any"
            self._types_by_reference[reference] = self.type_of(self._definition(reference), depth + 1)
        # Definitions that each use the next one twice would double the text at every step.
        self._characters_referred_to += len(self._types_by_reference[reference])
        if self._characters_referred_to > MAX_CHARACTERS:
            raise ValueError(
                f"The $refs in {self._where} expand to more than the limit of {MAX_CHARACTERS:,} characters."
            )
        return self._types_by_reference[reference]
