"""What is stored has named fields, and names that do not follow the files."""

import msgspec
import pytest

import triggers
from triggerer import BaseTrigger, PokeTrigger, UserFunction
from triggerer.loading.modules import resolve
from triggerer.portable import Portable, path_of
from triggerer.waits.options import WaitOptions
from triggerer.waits.specs import read_spec, spec_of, write_spec


def below(cls):
    return {each for child in cls.__subclasses__() for each in {child, *below(child)}}


def test_every_built_in_trigger_is_stored_under_its_public_name():
    public = {getattr(triggers, name) for name in triggers.__all__} | {PokeTrigger, UserFunction}
    for cls in public:
        assert path_of(cls) == f"{cls.__module__.partition('.')[0]}:{cls.__name__}"
        assert resolve(path_of(cls)) is cls
    unnamed = {cls for cls in below(BaseTrigger) if cls.__module__.startswith("triggers.")} - public
    assert all(cls.__subclasses__() for cls in unnamed), "a trigger that is no base of others must be exported"
    assert issubclass(UserFunction, Portable)


def test_a_spec_has_named_fields_and_a_version():
    spec = spec_of(triggers.WebhookTrigger("go"), WaitOptions(interval=5), try_number=2)
    stored = msgspec.msgpack.decode(write_spec(spec))
    assert stored == {
        "version": 2,
        "classpath": "triggers:WebhookTrigger",
        "arguments": '{"name":"go"}',
        "options": {"interval": 5},
        "try_number": 2,
    }
    assert read_spec(msgspec.msgpack.encode(stored | {"novelty": 1})) == spec
    with pytest.raises(ValueError, match="version"):
        read_spec(msgspec.msgpack.encode(stored | {"version": 3}))
