from ncdbench.reporting.class_errors import class_errors


def test_each_class_has_its_errors_and_the_class_that_took_them(inspected):
    worst, *others = class_errors(inspected).to_dict("records")
    assert worst == {
        "class": "$x^$",
        "kind": "known",
        "images": 2,
        "errors": 2,
        "accuracy": 0,
        "mistaken_for": "wren",
        "mistaken": 2,
    }
    assert [(row["kind"], row["images"], row["accuracy"]) for row in others] == [
        ("known", 3, 1),
        ("novel", 4, 1),
        ("novel", 3, 1),
    ]
