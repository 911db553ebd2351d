"""A registry's Protobuf schema as a descriptor. Some registries give source text, others a descriptor in base64."""

import base64
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from shoal.records.events import RefusedError

Files = dict[str, FileDescriptorProto]

_ROOT = "shoal-root.proto"
_PROTO_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
# A registry keeps no references to the files under these folders, whose modules every client has.
_BUILT_IN = {"google/protobuf/": "", "google/type/": "", "confluent/": "confluent_kafka.schema_registry."}


def compile_schema(text: str, references: Mapping[str, str]) -> FileDescriptor:
    """Raises RefusedError."""
    files: Files = {}
    pool = DescriptorPool()
    try:
        for name, each in (*references.items(), (_ROOT, text)):
            if not name.startswith(tuple(_BUILT_IN)):
                _add(name, each, files)
        for file in files.values():
            pool.Add(file)
    except (DecodeError, TypeError, ValueError, ImportError) as error:
        raise RefusedError("unknown_schema", f"The Protobuf schema cannot be used: {error}") from None
    root: FileDescriptor = pool.FindFileByName(_ROOT)
    return root


def _add(name: str, text: str, files: Files) -> None:
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
        _add_built_in(file.dependency, files)
    except ValueError:  # Not base64.
        _add_built_in(_PROTO_IMPORT.findall(text), files)
        file = _compile_source(text, files)
    file.name = name
    files[name] = file


def _add_built_in(names: Iterable[str], files: Files) -> None:
    for name in names:
        for folder, package in _BUILT_IN.items():
            if name.startswith(folder) and name.endswith(".proto") and name not in files:
                module = import_module(package + name.removesuffix(".proto").replace("/", ".") + "_pb2")
                file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
                _add_built_in(file.dependency, files)
                files[name] = file


def _compile_source(text: str, imports: Files) -> FileDescriptorProto:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / _ROOT).write_text(text, encoding="utf-8")
        (folder / "imports").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        # In a process of its own, because protoc prints its errors.
        program = "import sys, grpc_tools.protoc as protoc; sys.exit(protoc.main(sys.argv))"
        options = ["-I.", "--descriptor_set_in=imports", "--descriptor_set_out=compiled", _ROOT]
        done = subprocess.run([sys.executable, "-c", program, *options], cwd=folder, capture_output=True)
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace"))
        return FileDescriptorSet.FromString((folder / "compiled").read_bytes()).file[0]
