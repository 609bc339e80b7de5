"""A card as a PMML 4.4 `Scorecard`, which gives the card's own score or none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element

from lcpa.base.version import __version__
from lcpa.card.bands import bands
from lcpa.card.data import CardData
from lcpa.card.exports import Variable, offset_column, risk_names, variables_of
from lcpa.card.fitted_to import nothing_found
from lcpa.card.pmml.columns import CategoryColumn, Column, NumberColumn
from lcpa.card.pmml.syntax import NOT_XML, apply, document, element, field
from lcpa.card.rendering import visible


def as_pmml(card: CardData) -> str:
    """See `Scorecard.to_pmml`."""
    offset = offset_column(card) if card.has_offset and card.calibrated else None
    inputs = list(dict.fromkeys([*card.columns, *([offset.name] if offset else [])]))
    taken = set(inputs)

    def fresh(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    target, own = fresh("total points"), bands(card)
    columns = [
        (NumberColumn if variable.source.kind == "number" else CategoryColumn)(
            variable, own[variable.source.name], fresh
        )
        for variable in variables_of(card)
    ]
    fields, added = [column.data_field for column in columns], None
    if offset is not None:
        column = next((each for each in columns if each.source.name == offset.name), None)
        if column is None:
            column = NumberColumn(Variable(offset, {}), (), fresh)
            fields.append(column.data_field)
        elif not isinstance(column, NumberColumn) or column.number != offset.name:
            raise ValueError(
                f"PMML cannot read {offset.name!r} as the offset, since the card reads it as text"
            )
        added = field(offset.name)
    outputs = _outputs(card, fresh, added)
    derived = [each for column in columns for each in column.derived]
    model = element(
        "Scorecard",
        element(
            "MiningSchema",
            *(element("MiningField", name=name, invalidValueTreatment="returnInvalid") for name in inputs),
            element("MiningField", name=target, usageType="target"),
        ),
        element("Output", *outputs),
        *[element("LocalTransformations", *derived)] * bool(derived),
        element("Characteristics", *_characteristics(card, columns)),
        functionName="regression",
        useReasonCodes="false",
    )
    fields.append(element("DataField", name=target, optype="continuous", dataType="double"))
    description = ". ".join(filter(None, [card.title, nothing_found(card)]))
    header = element(
        "Header",
        element("Application", name="lcpa", version=__version__),
        description=NOT_XML.sub("?", visible(description)),
    )
    dictionary = element("DataDictionary", *fields, numberOfFields=len(fields))
    return document(
        element("PMML", header, dictionary, model, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    )


def _characteristics(card: CardData, columns: Sequence[Column]) -> list[Element]:
    """The bands' points include the base points. A card without columns still needs one characteristic."""
    if not columns:
        return [
            element("Characteristic", element("Attribute", element("True"), partialScore=card.base_points))
        ]
    return [element("Characteristic", *column.attributes, name=column.source.name) for column in columns]


def _outputs(card: CardData, fresh: Callable[[str], str], offset: Element | None) -> list[Element]:
    """The score, and if the card is calibrated its log-odds and risks. No exponent here can overflow."""
    outputs: list[Element] = []

    def output(name: str, *value: Element) -> Element:
        name, feature = fresh(name), "transformedValue" if value else "predictedValue"
        outputs.append(
            element("OutputField", *value, name=name, optype="continuous", dataType="double", feature=feature)
        )
        return field(name)

    score = output("score")
    if card.calibrated:
        scaled = apply("*", card.scale, apply("+", score, card.intercept))
        log_odds = output("log_odds", scaled if offset is None else apply("+", scaled, offset))
        lesser_odds = apply("exp", apply("*", -1, apply("abs", log_odds)))
        output("risk", apply("/", apply("exp", apply("min", log_odds, 0)), apply("+", 1, lesser_odds)))
        hazard = apply("+", apply("max", log_odds, 0), apply("ln1p", lesser_odds))
        for name, share in zip(risk_names(card), card.hazard_shares, strict=False):
            output(name, apply("*", -1, apply("expm1", apply("*", -share, hazard))))
    return outputs
