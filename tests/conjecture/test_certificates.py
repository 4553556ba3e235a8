import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcflow import InputError
from mcflow.conjecture import certificates
from mcflow.conjecture.certificates import certify, verify
from mcflow.conjecture.exact import exact_fdr

FOLDER = Path(__file__).parents[2] / "workflows" / "conjecture" / "certificates"


@pytest.fixture
def certificate():
    return json.loads((FOLDER / "alpha_1e-08.json").read_text())


@pytest.mark.parametrize("name", ["alpha_0.01", "alpha_1e-08"])
def test_committed_certificates_are_proved(name):
    assert verify(FOLDER / f"{name}.json").verdict == "proved"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("alpha_*.json")), ids=lambda path: path.stem)
def test_the_exact_engine_agrees_with_every_certificate(path):
    stated = json.loads(path.read_text())
    fdr = exact_fdr(stated["model"]["blocks"], stated["alpha"]).value
    assert stated["positive_definite"]
    assert (
        stated["alpha"] < float(stated["fdr_lower"]) <= fdr < float(stated["fdr_lower"]) * 1.0000001
    )


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 3),
            st.sampled_from([0, 0, -2.5, 1.25, 4]),
            st.sampled_from([-1, -0.9, 0, 0.35, 0.8, 1]),
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([1e-6, 0.05, 0.5]),
)
def test_the_ball_is_narrow_and_holds_the_floating_point_value(blocks, alpha):
    proof, rates = certify(blocks, alpha), exact_fdr(blocks, alpha)
    low, high = float(proof.fdr_lower), float(proof.fdr_upper)
    assert low - rates.error <= rates.value <= high + rates.error
    assert high - low < 1e-7 * alpha
    assert proof.certificate is None


def test_the_ball_holds_a_known_fraction():
    proof = certify([(4, 0, 0), (3, "37/20", "20/21")], "1/10")
    assert proof.verdict == "refuted"
    assert Fraction(proof.fdr_lower) <= Fraction(4, 70) <= Fraction(proof.fdr_upper)


def test_a_tie_is_undecided():
    assert certify([(5, 0, 0)], 0.05).verdict == "undecided"


def test_a_singular_model_can_be_made_definite(monkeypatch):
    monkeypatch.setattr(certificates, "SOFTENED", (0.5, 0.995))  # far quicker to prove
    blocks = [(83, 0, 0.73), (2, 11, -1)]
    singular = certify(blocks, 1e-8).certificate
    definite = certify(blocks, 1e-8, positive_definite=True).certificate
    assert (singular["positive_definite"], definite["positive_definite"]) == (False, True)
    assert definite["model"]["blocks"][1]["loading"] == -0.995


@pytest.mark.parametrize(
    "alter",
    [
        lambda c: c.update(fdr_lower=str(float(c["fdr_lower"]) * (1 + 1e-7))),
        lambda c: c.update(fdr_lower="1e-9"),
        lambda c: c.update(alpha=c["alpha"] * 0.999),
        lambda c: c.update(m=c["m"] - 1),
        lambda c: c.update(positive_definite=False),
        lambda c: c["model"]["blocks"][0].update(loading=0.5),
        lambda c: c["model"]["blocks"][1].update(mean=9),
        lambda c: (c["model"]["blocks"][0].update(size=c["m"] - 2), c.update(m=c["m"] - 1)),
    ],
)
def test_an_altered_certificate_is_not_proved(certificate, alter):
    alter(certificate)
    assert verify(certificate).verdict == "refuted"


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda c: c.pop("fdr_lower"), "fdr_lower"),
        (lambda c: c.update(fdr_lower="nan"), "fdr_lower"),
        (lambda c: c.update(fdr_lower="1e999999999"), "fdr_lower"),
        (lambda c: c.update(procedure="by"), "procedure"),
        (lambda c: c["model"].update(sided="one"), "sided"),
        (lambda c: c["model"]["blocks"][0].update(loading=1.5), "loading"),
        (lambda c: c["model"]["blocks"][0].update(size=2.5), "size"),
        (lambda c: c["model"]["blocks"][0].update(loading="0.99999999999"), "too near 1"),
    ],
)
def test_a_malformed_certificate_is_refused(certificate, alter, message):
    alter(certificate)
    with pytest.raises(InputError, match=message):
        verify(certificate)


def test_a_model_past_the_limits_is_refused():
    with pytest.raises(InputError, match="limit"):
        certify([(8205, 0, 0.33), (145, 4.78, 1)])
