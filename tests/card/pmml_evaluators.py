"""Ways to run a PMML document on rows. Each gives a row's outputs by name, or none if it refuses the row.

The suite uses `plain`, which knows just the part of the standard that an export needs. With LCPA_PMML=1, as
in `.ci/check-platforms pmml`, the same tests also run on JPMML and PMML4S, which need Java.
"""

import math
import operator
import os
import re
from xml.etree import ElementTree

COMPARISONS = {
    "equal": operator.eq,
    "notEqual": operator.ne,
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}


def pattern(text):
    text = re.sub(r"\\x\{(\w+)\}", lambda code: rf"\U{code[1]:0>8}", text)
    return re.compile(text.replace(r"\z", r"\Z"), re.ASCII)


FUNCTIONS = {
    **COMPARISONS,
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "abs": abs,
    "min": min,
    "max": max,
    "exp": math.exp,
    "expm1": math.expm1,
    "ln1p": math.log1p,
    "lowercase": str.lower,
    "trimBlanks": lambda text: text.strip(" \t\r\n"),
    "isIn": lambda value, *choices: value in choices,
    "matches": lambda text, form: pattern(form).search(text) is not None,
    "replace": lambda text, form, new: pattern(form).sub(new.replace("$", "\\"), text),
}


def value_of(node, fields):
    if node.tag == "FieldRef":
        return fields[node.get("field")]
    if node.tag == "Constant":
        return None if node.get("missing") else typed(node.text, node)
    if node.get("function") == "if":
        return value_of(node[1 if value_of(node[0], fields) else 2], fields)
    arguments = [value_of(child, fields) for child in node]
    if node.get("function") == "isMissing":
        return arguments[0] is None
    return None if None in arguments else FUNCTIONS[node.get("function")](*arguments)


def holds(node, fields):
    if node.tag == "CompoundPredicate":
        return {"and": all, "or": any}[node.get("booleanOperator")](holds(child, fields) for child in node)
    if node.tag != "SimplePredicate":
        return {"True": True, "False": False}[node.tag]
    cell = fields[node.get("field")]
    if node.get("operator") == "isMissing":
        return cell is None
    return cell is not None and COMPARISONS[node.get("operator")](cell, type(cell)(node.get("value")))


def typed(cell, node):
    if cell is None or cell in [value.get("value") for value in node.findall("Value[@property='missing']")]:
        return None
    if node.get("dataType") == "string":
        return str(cell)
    if "_" in str(cell) or (node.find("Interval") is not None and not math.isfinite(float(cell))):
        raise ValueError("invalid")
    return float(cell)


def plain(text):
    root = ElementTree.fromstring(text)
    for node in root.iter():
        node.tag = node.tag.removeprefix("{http://www.dmg.org/PMML-4_4}")

    def evaluate(row):
        try:
            fields = {
                node.get("name"): typed(row.get(node.get("name")), node) for node in root.iter("DataField")
            }
        except ValueError:
            return {}
        for node in root.iter("DerivedField"):
            fields[node.get("name")] = typed(value_of(node[0], fields), node)
        chosen = [
            next(each for each in column if holds(each[-1 - ("partialScore" not in each.attrib)], fields))
            for column in root.iter("Characteristic")
        ]
        points = [each.get("partialScore") or value_of(each[-1][0], fields) for each in chosen]
        if None in points:
            return {}
        for node in root.iter("OutputField"):
            fields[node.get("name")] = value_of(node[0], fields) if len(node) else sum(map(float, points))
        return fields

    return evaluate


def jpmml(text):
    from jpmml_evaluator import JavaError, make_evaluator

    evaluator = make_evaluator(text.encode()).verify()

    def evaluate(row):
        try:
            return evaluator.evaluate(row)
        except JavaError as error:
            refusals = ("ValueCheckException", "UndefinedResultException", "MissingArgumentException")
            if str(error.className).endswith(refusals):
                return {}
            raise

    return evaluate


def pmml4s(text):
    from pypmml import Model

    model = Model.fromString(text)
    return lambda row: dict(model.predict(row))


EVALUATORS = [plain, *[jpmml, pmml4s] * bool(os.environ.get("LCPA_PMML"))]
