"""What a C++ header offers to its users, as clang's parser sees it."""

import json
import subprocess

CLANG = ["clang++-22", "-std=c++17", "-xc++", "-w"]
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}


def declarations(header, namespace):
    """A line for each public name. The names of parameters, and all bodies, are left out."""
    # As one text, so that a node's offsets need no file.
    source = subprocess.check_output([*CLANG, "-E", "-P", "-I", header.parent, header])
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang"]
    dump += [f"-ast-dump-filter={namespace}", "-"]
    rest = subprocess.check_output([*CLANG, *dump], input=source).decode()
    while rest := rest.lstrip():
        node, end = json.JSONDecoder().raw_decode(rest)
        rest = rest[end:]
        if node["kind"] == "NamespaceDecl" and node["name"] == namespace:
            yield from members(node, namespace, source)


def initial_value(node, source):
    if "init" not in node and "hasInClassInitializer" not in node:
        return ""
    span = next(part for part in node["inner"] if not part["kind"].endswith("Comment"))["range"]
    text = source[span["begin"]["offset"] : span["end"]["offset"] + span["end"]["tokLen"]]
    return " = " + " ".join(text.decode().removeprefix("=").split())


def members(parent, scope, source):
    is_public = parent.get("tagUsed") != "class"
    position = 0  # It counts, for an initialiser list and for an enum's numbers.
    for node in parent.get("inner", []):
        kind, name = node["kind"], f"{scope}::{node.get('name')}"
        type_name = node.get("type", {}).get("qualType")
        if kind == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif not is_public or node.get("isImplicit"):
            continue
        elif kind in ("NamespaceDecl", "EnumDecl"):
            yield from members(node, name, source)
        elif kind == "ClassTemplateDecl":
            record = next(part for part in node["inner"] if part["kind"] == "CXXRecordDecl")
            yield from members(record, name, source)
        elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
            # A nested class may be defined after the class that it is in.
            if "parentDeclContextId" in node:
                span = node["range"]["begin"]
                head = source[span["offset"] + span["tokLen"] :].partition(b"{")[0]
                name = f"{scope}::{head.decode().strip()}"
            yield name
            for base in node.get("bases", []):
                yield f"{name} is a {base['type']['qualType'].partition('<')[0]}"
            yield from members(node, name, source)
        elif kind in FUNCTIONS:
            function = f"{name}: {'static ' * ('storageClass' in node)}{type_name}"
            yield function
            parameters = [part for part in node.get("inner", []) if part["kind"] == "ParmVarDecl"]
            for number, parameter in enumerate(parameters):
                if value := initial_value(parameter, source):
                    yield f"{function} has argument {number}{value}"
        elif kind in ("FieldDecl", "EnumConstantDecl"):
            yield f"{name} at {position}: {type_name}{initial_value(node, source)}"
            position += 1
        elif kind in ("VarDecl", "TypeAliasDecl"):
            yield f"{name}: {type_name}{initial_value(node, source)}"
