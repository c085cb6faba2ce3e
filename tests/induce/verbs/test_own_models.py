"""The classes of the manual's page on one's own models, through the verbs."""

import io
import pickle
import re
import subprocess
import sys

import cloudpickle
import jax
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import induce
from induce import causal, function
from induce.function.episode import Design, Episode
from scripts.examples import ROOT

OWN = ROOT / "examples" / "my_models.py"


@pytest.fixture(scope="module")
def manual():
    """The page's imports and classes, without the lines that use them."""
    names = {"__name__": __name__}
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    for block in re.findall(r"```python\n((?:import|class) .*?)```", page, re.DOTALL):
        exec(block.partition("\n\n\n")[0], names)
    return names


def test_a_response_model_has_the_likelihood_that_scipy_finds(manual, bend, tmp_path, caplog):
    errors = manual["StudentErrors"]()
    people = function.simulate(bend, "joined_dots", response=errors, participants=40)
    fit = function.fit(people, "joined_dots", response=errors, starts=2)
    residuals = (people["response"] - people["mean"]).dropna() / 100
    freedom, _, scale = stats.t.fit(residuals, floc=0)
    assert fit.estimates == pytest.approx({"scale": scale, "freedom": freedom}, rel=0.01)

    fit.save(path := tmp_path / "fit.json")
    for saved, response in ((fit, None), (path, errors)):
        assert "fitted" in function.predict(bend, fit=saved, response=response)
        again = function.simulate(bend, fit=saved, response=response)
        assert again["true_scale"].iloc[0] == pytest.approx(fit.estimates["scale"])
    assert "fitted" not in function.predict(bend, fit=path)
    assert "--response FILE.py:StudentErrors" in caplog.text
    with pytest.raises(induce.InputError, match="a fit holds no code"):
        function.simulate(bend, fit=path)
    with pytest.raises(induce.InputError, match="no setting 'typo'"):
        function.predict(bend, fit=path, settings={"typo": 1})


def test_a_run_is_not_resumed_after_its_file_has_changed(write, tmp_path):
    code, run = OWN.read_text("utf-8"), {"run_folder": tmp_path / "run", "resume": True}
    model = f"{write(code, 'own.py')}:Sceptic"
    causal.simulate("buehner2003", model, **run)
    write(code.replace("parameter(1,", "parameter(2,"), "own.py")
    with pytest.raises(induce.InputError, match=r"the file of .*own\.py:Sceptic has been edited"):
        causal.simulate("buehner2003", model, **run)


def test_a_fit_of_a_model_in_a_file_can_be_pickled():
    fit = causal.fit("buehner2003", f"{OWN}:Sceptic", free="none", starts=2)
    assert "fitted" in causal.predict("buehner2003", fit=pickle.loads(pickle.dumps(fit)))


def test_a_kernel_has_the_right_gradient_in_each_kind_of_parameter(manual, check_gradient):
    x, order = np.linspace(0.1, 0.7, 6)[:, None], np.arange(6)
    y, queries = x[:, 0] + 0.06 * np.sin(20 * x[:, 0]), np.array([[0.85]])
    episode = Episode(Design(x, np.ones(6)), order, y, order >= 0, queries, np.array([6]))

    def mean(values):
        own = dict(zip(("period", "size", "share"), values, strict=True))
        model = manual["Ripples"](mixture="L", noise=0.05, **own)
        return model.predict(model.prepare(episode.design), episode, jax.random.key(0)).mean[0]

    check_gradient(mean, [0.3, 0.1, 0.2], rtol=1e-4)


@pytest.mark.slow
def test_a_kernel_is_fitted(manual, bend):
    design = bend.assign(y=lambda rows: 10 + 0.8 * rows["x"] + 8 * np.sin(rows["x"] / 6))
    model, response = manual["Ripples"](mixture="L", noise=0.05), {"response": "least_squares"}
    truth = {"period": 0.4, "response_sd": 0.01}
    people = function.simulate(design, model, settings=truth, participants=10, **response)
    fit = function.fit(people, model, **response)
    assert set(fit.estimates) == {"period", "size", "share", "response_sd"}
    assert fit.estimates["period"] == pytest.approx(0.4, rel=0.05)


def test_a_plain_learner_says_what_can_be_fitted(manual, bend):
    model = function.GP(manual["Ripples"](mixture="L").build_learner())
    with pytest.raises(induce.InputError, match="Choose from: recency, response_sd"):
        function.fit(bend.assign(response=50), model, free="noise")


@pytest.mark.slow
def test_a_prior_on_strengths_is_fitted(manual, tables):
    own, usual = manual["StrongCauses"](optimism=4), causal.Support(cause_alpha=4)
    np.testing.assert_allclose(*(causal.predict(tables, each)["support"] for each in (own, usual)))
    settings = {"gamma": 1, "slope": 0.08, "intercept": 0.3, "response_sd": 0.02}
    people = causal.simulate(tables, own, settings=settings, participants=10)
    fit = causal.fit(people, manual["StrongCauses"](), settings=settings, starts=2)
    assert fit.estimates == pytest.approx({"optimism": 4}, rel=0.1)


@pytest.mark.parametrize("field", [function, causal])
def test_every_model_is_a_public_class_that_can_be_extended(field):
    for kind in field.models.CATALOGUE.values():
        assert getattr(field, kind.__name__) is kind and kind.__name__ in field.__all__

        class Extended(kind):
            extra: float = induce.parameter(0.5, 0, 1)

        assert "extra" in Extended().free_by_default()


def test_a_subclass_of_a_rival_changes_its_answers(manual, bend):
    own, usual = (
        function.predict(bend, each)["mean"] for each in (manual["CautiousEXAM"](), "exam")
    )
    np.testing.assert_allclose(own, usual + 0.1 * (50 - usual))


def test_a_model_in_a_file_runs_from_the_command_and_follows_its_edits(
    command, write, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    table, code = write("a,b,c,d\n6,2,2,6\n"), OWN.read_text("utf-8")
    for text, expected in (
        (code, 1 / 3),
        (code.replace("+ self.imagined", "* self.imagined"), 0.5),
    ):
        model = f"{write(text, 'own.py')}:Sceptic:imagined=2"
        output = command("causal", "predict", table, "--model", model)[1]
        assert pd.read_csv(io.StringIO(output))["mean"].item() == pytest.approx(expected)
    for name, message in (
        (f"{OWN}:Absent", "defines no Absent"),
        ("absent.py:Sceptic", "no file absent.py"),
        (f"{OWN}:StudentRatings", "instance of induce.causal.Model"),
    ):
        assert message in command("causal", "predict", table, "--model", name)[2]


@pytest.mark.parametrize(
    "models",
    [
        ["own.py:Sceptic", "own.py:Other"],
        ["delta_p", "own.py:Sceptic", "power"],
        ["own.py:Sceptic:imagined=2,slope=1", "own.py:Other:none", "power:slope=1"],
        ["pilot, new/own.py:Sceptic"],
    ],
)
def test_models_in_files_can_be_listed_with_commas(command, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pilot, new").mkdir()
    for folder in (tmp_path, tmp_path / "pilot, new"):
        (folder / "own.py").write_text(OWN.read_text("utf-8") + "Other = Sceptic\n", "utf-8")
    given = []
    monkeypatch.setattr("induce.cli.deliveries.run", lambda *call: given.extend(call[-1]["models"]))
    command("causal", "recover", "buehner2003", "--models", ", ".join(models))
    assert given == models


def test_two_models_in_one_name_are_not_taken_for_the_last():
    with pytest.raises(induce.InputError, match="no parameter"):
        causal.predict("buehner2003", f"{OWN}:Sceptic,{OWN}:Sceptic")


def test_an_option_is_set_by_name_and_kept_by_a_fit(bend, tmp_path):
    class Level(function.Model):
        of: str = induce.option("first", ["first", "mean"])

        def predict(self, cache, episode, key):
            level = episode.y[0] if self.of == "first" else episode.y.mean(where=episode.mask)
            return induce.Prediction(0 * episode.queries[:, 0] + level)

    feedback = bend.query("phase == 'train'")["y"]
    assert function.predict(bend, Level())["mean"].iloc[0] == pytest.approx(feedback.iloc[0])
    people = function.simulate(bend, Level(), settings={"of": "mean"}, participants=3)
    function.fit(people, Level(of="mean"), starts=1).save(path := tmp_path / "fit.json")
    restored = function.predict(bend, Level(), fit=path)
    assert restored["mean"].iloc[0] == pytest.approx(feedback.mean())
    with pytest.raises(induce.InputError, match="Choose from: first, mean"):
        function.predict(bend, Level(), settings={"of": "last"})


def test_baselines_get_the_option_of_a_response_model(ratings):
    class Errors(causal.Response):
        freedom: int = induce.option(100, range(1, 101))

        def log_prob(self, prediction, responses, mask):
            errors = self.freedom, self.expected(prediction), self.response_sd
            return jax.scipy.stats.t.logpdf(responses, *errors).sum(where=mask)

        def sample(self, prediction, key):
            return self.expected(prediction)

    by_name, by_instance = (
        causal.compare(ratings, ["delta_p"], starts=1, folds=2, **given).table
        for given in (
            {"response": Errors(), "settings": {"freedom": 1}},
            {"response": Errors(freedom=1)},
        )
    )
    assert "baseline" in set(by_name["kind"])
    assert_frame_equal(by_name, by_instance)


@pytest.mark.parametrize(
    ("default", "allowed"), [("a", "ab"), (1, [1, 2]), (1, range(1, 9, 2)), ("c", ["a", "b"])]
)
def test_an_option_that_could_not_be_set_from_text_is_refused(default, allowed):
    with pytest.raises(ValueError, match="An option"):
        induce.option(default, allowed)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "simulate",
        "compare --model delta_p --starts 2",
        "recover --starts 2 --repeats 4 --participants 2",
        "design --model delta_p --tables 3 --draws 16",
        "fit --method nuts --chains 1 --warmup 10 --draws 10 --starts 2",
    ],
)
def test_every_verb_takes_a_model_and_a_response_model_from_a_file(command, line):
    own = ["--model", f"{OWN}:Sceptic", "--response", f"{OWN}:StudentRatings"]
    status, output, notes = command("causal", *line.split(), "buehner2003", *own)
    assert status == 0 and len(pd.read_csv(io.StringIO(output))), notes


def test_a_subclass_may_fix_a_parameter_by_a_plain_default(bend):
    class Slow(function.EXAM):
        learning_rate: float = 0.01

    expected = function.predict(bend, function.EXAM(learning_rate=0.01))["mean"]
    np.testing.assert_allclose(function.predict(bend, Slow())["mean"], expected)


def test_a_saved_fit_tells_when_a_field_that_it_cannot_restore_has_changed(tmp_path, caplog):
    class Scaled(causal.DeltaP):
        form: str | None = None

    causal.fit("buehner2003", Scaled(form="other"), starts=1).save(saved := tmp_path / "fit.json")
    causal.predict("buehner2003", Scaled(form="other"), fit=saved)
    assert "another form" not in caplog.text
    causal.predict("buehner2003", Scaled(), fit=saved)
    assert "another form" in caplog.text


def test_a_mean_with_an_axis_too_many_is_named(bend):
    class Column(function.Model):
        def predict(self, cache, episode, key):
            return induce.Prediction(episode.queries)

    with pytest.raises(induce.InputError, match="Column gives a mean of the shape"):
        function.predict(bend, Column())


def test_a_models_file_is_told_to_stand_alone(tmp_path):
    (tmp_path / "mine.py").write_text("from beside_my_model import DeltaP\n")
    with pytest.raises(induce.InputError, match="imports beside_my_model, which is not installed"):
        causal.predict("buehner2003", f"{tmp_path / 'mine.py'}:DeltaP")


WEIGHED = """
import induce

class Weighed(induce.causal.Model):
    capabilities = induce.Capability.GRADIENT
    weight: float = induce.parameter(0.5, 0, 1)

    def predict(self, cache, episode, key):
        a, b, c, d = episode.counts
        return induce.Prediction(a / (a + b) - self.weight * c / (c + d))
"""


def test_a_saved_fit_keeps_its_meaning_or_is_refused_once_its_class_is_edited(
    tables, tmp_path, caplog
):
    (path := tmp_path / "weighed.py").write_text(WEIGHED)
    model, known = f"{path}:Weighed", {"intercept": 0, "slope": 1, "gamma": 1}
    people = causal.simulate(tables, model, participants=6, groups={"group": "a,b"})
    plain = causal.fit(people, model, settings=known, starts=2)
    grouped = causal.fit(people, model, settings=known, starts=2, formulas="weight ~ group")
    before = causal.check(people, plain).cells.query("statistic == 'mean'")["simulated"]
    assert "has changed" not in caplog.text

    path.write_text(WEIGHED.replace("0, 1)", "0, 2)\n    more: float = induce.parameter(0, 0, 1)"))
    after = causal.check(people, plain).cells.query("statistic == 'mean'")["simulated"]
    np.testing.assert_allclose(after, before, atol=2)
    assert "weighed.py has changed" in caplog.text and "no value for more" in caplog.text
    with pytest.raises(induce.InputError, match="typical range of weight have changed"):
        causal.predict(people, fit=grouped)

    path.write_text(WEIGHED.replace("weight", "share"))
    with pytest.raises(induce.InputError, match="a value for weight, which your class now lacks"):
        causal.predict(people, fit=plain)


def test_a_response_models_parameter_may_be_left_unfitted(ratings):
    class Held(causal.Response):
        freedom: float = induce.parameter(4, 1, 100, fitted=False)

        def log_prob(self, prediction, responses, mask):
            errors = responses - self.expected(prediction)
            return jax.scipy.stats.t.logpdf(errors, self.freedom, 0, self.response_sd) @ mask

        def sample(self, prediction, key):
            raise NotImplementedError

    assert causal.fit(ratings, "delta_p", response=Held(), starts=2).settings["freedom"] == 4


def test_a_helper_may_share_its_name_with_an_optional_method(bend):
    class Plain(function.Model):
        capabilities = induce.Capability.GRADIENT
        slope: float = induce.parameter(0.5, 0, 2)

        def predict(self, cache, episode, key):
            return induce.Prediction(self.slope * episode.queries[:, 0])

    class WithHelpers(Plain):
        def predict_mean(self, episode):
            raise AssertionError

        def learning_curve(self, trials):
            raise AssertionError

    people = function.simulate(bend, Plain(slope=0.8), participants=3)
    assert_frame_equal(
        function.predict(people, WithHelpers(), rows="all", given="earlier"),
        function.predict(people, Plain(), rows="all", given="earlier"),
    )
    fits = [function.fit(people, kind(), starts=1) for kind in (Plain, WithHelpers)]
    assert_frame_equal(*(each.parameters for each in fits))


def test_a_subclass_applies_a_recency_of_its_own():
    class Discounting(causal.Support):
        recency: float = induce.parameter(0.25, 0, 1)

        def predict(self, cache, episode, key):
            return induce.Prediction(super().predict(cache, episode, key).mean * (1 - self.recency))

    trials = pd.DataFrame({"cause": [1, 1, 1, 1, 0, 0, 0, 0], "effect": [1, 1, 1, 0, 1, 0, 0, 0]})
    counts = pd.DataFrame({"a": [3], "b": [1], "c": [1], "d": [3]})
    expected = 0.75 * causal.predict(counts)["support"].item()
    for table in (trials, counts):
        assert causal.predict(table, Discounting())["support"].item() == pytest.approx(expected)


def test_a_change_to_predict_sets_aside_a_parents_shortcut(bend):
    class Quick(function.Line):
        def predict_mean(self, cache, episode, key):
            return function.Line.predict(self, cache, episode, key)

    def shifted(parent):
        class Shifted(parent):
            def predict(self, cache, episode, key):
                return induce.Prediction(super().predict(cache, episode, key).mean + 0.2)

        return Shifted()

    people = function.simulate(bend, "line", participants=3)
    fits = [function.fit(people, shifted(it), free="none") for it in (Quick, function.Line)]
    assert fits[0].statistics["rmse"] == fits[1].statistics["rmse"] > 0.15


def test_a_subclass_may_answer_where_its_parent_is_undefined():
    class Smoothed(causal.Power):
        def predict(self, cache, episode, key):
            return super().predict(cache, causal.Episode(episode.counts + 1), key)

        def is_undefined(self, counts, direction):
            return False

    ceiling = pd.DataFrame({"a": [18], "b": [0], "c": [8], "d": [0]})
    assert causal.predict(ceiling, "power")["status"].item() == "undefined"
    assert causal.predict(ceiling, Smoothed())["mean"].item() == pytest.approx(0.5)


def test_a_learner_of_rewards_is_not_simulated_without_its_change():
    class Flipped(induce.choice.RBF):
        def predict(self, cache, episode, key):
            return induce.Prediction(-super().predict(cache, episode, key).mean)

    with pytest.raises(induce.InputError, match="Change start, learn or beliefs"):
        induce.choice.simulate("grid:4", Flipped(), participants=1, picks=2)


def test_a_gp_that_picks_frees_a_subclasss_own_parameters():
    class Optimist(induce.choice.GP):
        optimism: float = induce.parameter(0.5, 0, 2)

    assert Optimist().free_by_default() == ["optimism"] and not induce.choice.GP().free_by_default()


def test_a_class_that_lost_its_fields_in_a_copy_is_refused():
    class Pulled(causal.DeltaP):
        pull: float = induce.parameter(0.1, 0, 1)

    worker = "import induce, pickle, sys\nfor model in pickle.load(sys.stdin.buffer):\n"
    worker += "    print(len(induce.causal.predict('buehner2003', model)))"
    copies = cloudpickle.dumps([Pulled(), Pulled(pull=0.5)])
    done = subprocess.run([sys.executable, "-c", worker], input=copies, capture_output=True)
    assert done.stdout.split() == [b"30"] and b"would lose its settings" in done.stderr


def test_a_recency_that_is_only_declared_again_is_a_new_default():
    class Forgetting(causal.Support):
        recency: float = induce.parameter(0.5, 0, 5)

    trials = pd.DataFrame({"sequence": ["3A+ A- + 3-"]})
    assert_frame_equal(
        causal.predict(trials, Forgetting()), causal.predict(trials, causal.Support(recency=0.5))
    )


def test_a_judges_helper_may_be_called_is_undefined():
    class Hits(causal.Model):
        def is_undefined(self, counts):
            return counts.sum() == 0

        def predict(self, cache, episode, key):
            return induce.Prediction(episode.counts[0] * ~self.is_undefined(episode.counts))

    table = pd.DataFrame({"a": [6], "b": [2], "c": [2], "d": [6]})
    assert causal.predict(table, Hits())["mean"].item() == 6


def test_is_undefined_may_be_a_static_method():
    class Judge(causal.DeltaP):
        @staticmethod
        def is_undefined(counts, direction):
            return counts[:, 0] == 6

    table = pd.DataFrame({"a": [6, 5], "b": 2, "c": 2, "d": 6})
    assert list(causal.predict(table, Judge())["status"]) == ["undefined", "ok"]
