"""Checks a file of request bodies against the OpenAI SDK's types. A key that a type lacks is an error."""

import collections.abc
import json
import sys
import types
import typing

import typing_extensions
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming


def fits(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing_extensions.Required, typing_extensions.NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, argument) for argument in arguments)
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in arguments
    if typing_extensions.is_typeddict(kind):
        fields = typing_extensions.get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if typing.get_origin(field) is typing_extensions.Required}
        is_whole = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return is_whole and all(fits(item, fields[name]) for name, item in value.items())
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, arguments[1]) for item in value.values())
    if origin is not None and issubclass(origin, collections.abc.Iterable):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(value, (int, float) if kind is float else kind)


with open(sys.argv[1]) as file:
    requests = json.load(file)
for request in requests:
    assert fits(request, ResponseCreateParamsStreaming), request
    assert not fits({**request, "max_tokens": 1}, ResponseCreateParamsStreaming)
    assert not fits({**request, "tools": [{"type": "function", "name": "f"}]}, ResponseCreateParamsStreaming)
print(len(requests), "requests fit")
