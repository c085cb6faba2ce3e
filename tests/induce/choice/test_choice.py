import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.special import softmax

import induce
from induce import choice, function

GRID = np.array([(a, b) for a in range(4) for b in range(3)], float)
SCALE = {"x_range": (0, 1), "y_range": (25, 75)}
TRUE = {"length": 1.2, "bonus": 0.4, "temperature": 0.08}
HABITS = {"lapse": 0.1, "repeat": -0.7, "locality": 1.5}


@pytest.fixture(scope="module")
def people():
    task = {"rounds": 4, "picks": 11, "feedback_noise": 1, **SCALE}
    return choice.simulate("grid:4x3", participants=12, settings=TRUE, **task)


def refitted(table, options, length, bonus, temperature, lapse=0, repeat=0, locality=0):
    """A plain loop that solves the GP again before every choice: its mean, sd and p_choice."""

    def kernel(first, second):
        return np.exp(-np.sum((first[:, None] - second) ** 2, axis=2) / length**2)

    rows = {}
    for _, picks in table.groupby(["participant", "task"]):
        x, y = picks[["x1", "x2"]].to_numpy(float), (picks["y"].to_numpy() - 25) / 50
        for turn in np.flatnonzero(picks["phase"] == "choice"):
            near = kernel(x[:turn], options)
            weights = np.linalg.solve(kernel(x[:turn], x[:turn]) + 1e-4 * np.eye(turn), near)
            mean, sd = y[:turn] @ weights, np.sqrt(1 - np.sum(near * weights, axis=0))
            distance = np.linalg.norm(options - x[turn - 1], axis=1)
            habit = (repeat * (distance == 0) - locality * np.log1p(distance)) * (turn > 0)
            chances = (1 - lapse) * softmax((mean + bonus * sd) / temperature + habit)
            at = np.flatnonzero((options == x[turn]).all(axis=1))[0]
            rows[picks.index[turn]] = (
                25 + 50 * mean[at],
                50 * sd[at],
                chances[at] + lapse / len(options),
            )
    return np.array([rows[label] for label in sorted(rows)])


def test_ragged_and_interleaved_rounds_equal_a_loop_that_refits(people):
    table = people.sample(frac=0.7, random_state=0).reset_index(drop=True)
    found = choice.predict(table, settings=TRUE | HABITS)[["mean", "sd", "p_choice"]]
    np.testing.assert_allclose(found, refitted(table, GRID, **TRUE, **HABITS), atol=1e-8, rtol=0)


@pytest.mark.slow
def test_real_picks_equal_that_loop(participant_data):
    table = pd.read_csv(participant_data / "schulz2019.csv.gz")
    options = np.array([(a, b) for a in range(8) for b in range(8)], float)
    found = choice.predict(table, settings=TRUE, **SCALE)["p_choice"]
    np.testing.assert_allclose(found, refitted(table, options, **TRUE)[:, 2], atol=1e-8, rtol=0)


def test_a_simulated_persons_beliefs_follow_their_own_rewards(people):
    played = people.dropna(subset="p_choice")[["mean", "sd", "p_choice"]]
    np.testing.assert_allclose(played, refitted(people, GRID, **TRUE), atol=1e-8, rtol=0)
    assert (people["y"] - people["y_true"]).std() == pytest.approx(1, abs=0.1)


def test_picks_come_at_their_stated_rates_and_earn_the_tables_rewards():
    design = pd.DataFrame({"x": [0, 1, 2], "y": [0, 1, 0.5], "task": "hill"})
    table = choice.simulate(design, participants=500, picks=1, settings={"temperature": 0.5})
    first, second = table[::2], table[1::2].assign(given=table["x"].to_numpy()[::2])
    cells = second.groupby(["given", "x"])["p_choice"]
    shares = cells.size() / second.groupby("given").size()
    np.testing.assert_allclose(shares, cells.first(), atol=0.04)
    assert set(first["phase"]) == {"given"} and set(table["environment"]) == {"hill"}
    np.testing.assert_allclose(table["y"], design["y"][table["x"]])


def test_drawn_environments_have_the_stated_length():
    table = choice.simulate(
        "grid:3", "no_learning", participants=500, revealed=3, picks=1, environment_length=2
    )
    rewards = table.query("phase == 'given'").pivot(
        index=["participant", "task"], columns="x", values="y"
    )
    np.testing.assert_allclose(rewards.cov()[0] / 0.25**2, np.exp([0, -0.25, -1]), atol=0.06)


def test_a_person_does_not_depend_on_the_others(people):
    task = {"rounds": 4, "picks": 11, "feedback_noise": 1, **SCALE}
    few = choice.simulate("grid:4x3", participants=3, settings=TRUE, piece_size=2, **task)
    assert_frame_equal(few, people[: len(few)], atol=1e-9)


def test_the_mean_tracker_is_the_normal_posterior():
    table = pd.DataFrame({"x": [0, 0, 1, 0], "y": [1, 0.5, 0, 0]})
    last = choice.predict(table, "mean_tracker:noise=2").iloc[-1]
    precision = 1 / 5 + 2 / 4
    np.testing.assert_allclose([last["mean"], last["sd"]], [1.5 / 4 / precision, precision**-0.5])


def test_greedy_is_ucb_with_no_bonus(people):
    assert_frame_equal(
        choice.predict(people, response="greedy"), choice.predict(people, settings={"bonus": 0})
    )


def test_a_users_function_learner_sees_the_picks_so_far(people):
    class Smoother(function.Model):
        capabilities = induce.Capability.SEVERAL_DIMENSIONS

        def predict(self, cache, episode, key):
            weights = episode.mask[None] * jnp.exp(
                -jnp.sum((episode.queries[:, None] - episode.x[None]) ** 2, 2)
            )
            total = 1 + weights.sum(axis=1)
            return induce.Prediction(
                weights @ episode.y / total, sd=episode.design.repeats.max() / total
            )

    table = people.query("participant <= 2")[["participant", "task", "x1", "x2", "y"]]
    expected = function.predict(table, Smoother(), rows="all", given="earlier", **SCALE)
    found = choice.predict(table, Smoother(), **SCALE)
    np.testing.assert_allclose(found[["mean", "sd"]], expected[["mean", "sd"]], atol=1e-9)


@pytest.mark.slow
def test_the_mixture_believes_as_in_function_learning(people):
    table = people.query("participant == 1 and task == 1")[["x1", "x2", "y"]]
    scale = {"x_range": (0, 3), "y_range": (0, 50)}
    expected = function.predict(table, rows="all", given="earlier", **scale)
    found = choice.predict(table, "gp", **scale)
    np.testing.assert_allclose(found[["mean", "sd"]], expected[["mean", "sd"]], atol=0.2)


def test_a_fit_reaches_the_maximum_of_the_loop_and_is_reused(people, tmp_path):
    table, names = people.query("participant <= 4"), [*TRUE, "locality"]
    fit = choice.fit(table, free="locality")

    def loss(values):
        return -np.log(refitted(table, GRID, **dict(zip(names, values, strict=True)))[:, 2]).sum()

    start = [fit.estimates[name] for name in names]
    assert fit.statistics["log_likelihood"] == pytest.approx(-loss(start), abs=1e-6)
    assert minimize(loss, start, options={"maxiter": 3}).fun > loss(start) - 1e-4
    assert fit.statistics["pseudo_r2"] == pytest.approx(1 - loss(start) / 176 / np.log(12))
    # The fit remembers its options, of which one round shows only a few.
    fit.save(tmp_path / "fit.json")
    found = choice.predict(table[:4], fit=tmp_path / "fit.json")["p_choice"]
    np.testing.assert_allclose(found, refitted(table[:4], GRID, **fit.estimates)[:, 2])


def test_the_gradient_through_learner_and_policy(people, check_gradient):
    from induce.choice.episode import Episode
    from induce.choice.models.chooser import Chooser

    rng, values = np.random.default_rng(0), TRUE | HABITS | {"noise": 0.1}
    episode = Episode(
        jnp.asarray(GRID), jnp.asarray(rng.integers(12, size=9)), jnp.asarray(rng.random(9))
    )

    def total(point):
        named = dict(zip(values, point, strict=True))
        learner = choice.RBF(length=named.pop("length"), noise=named.pop("noise"))
        return (
            Chooser(learner, choice.UCB(**named))
            .predict(None, episode, jax.random.key(0))
            .mean.sum()
        )

    check_gradient(total, list(values.values()))


@pytest.mark.slow
def test_each_person_is_scored_on_rounds_that_their_fit_never_saw(people):
    table = people.query("participant <= 2")
    options = {"individual": "all", "settings": {"lapse": 0.05}}
    ranked = choice.compare(table, "rbf", hold_out="task", **options).table.set_index("model")
    scores = []
    for task in range(1, 5):
        fit = choice.fit(table[table["task"] != task], options="grid:4x3", **options)
        scores += list(np.log(choice.predict(table[table["task"] == task], fit=fit)["p_choice"]))
    assert ranked.loc["rbf", "log_likelihood"] == pytest.approx(np.mean(scores), abs=1e-3)
    assert ranked.loc["no_learning", "pseudo_r2"] == 0 < ranked.loc["rbf", "pseudo_r2"]


def test_epsilon_is_the_share_that_misses_the_best():
    table = pd.DataFrame({"x": [0, *[0] * 7, *[1] * 3], "y": [1] * 8 + [0] * 3})
    fit = choice.fit(table.assign(phase=["given"] + ["choice"] * 10), response="epsilon_greedy")
    assert fit.estimates == pytest.approx({"epsilon": 0.6}, abs=1e-3)
    with pytest.raises(induce.InputError, match="no gradient in length"):
        choice.fit(table, response="epsilon_greedy", free="length")


@pytest.mark.slow
def test_a_check_passes_the_true_model_and_fails_one_without_the_habit():
    table = choice.simulate("grid:4x3", participants=20, picks=11, settings={"locality": 6})
    verdicts = [
        choice.check(
            table,
            choice.fit(table, "rbf:none", free=free),
            statistics={"left": lambda it: it["x1"].mean()},
        ).table
        for free in ("locality", None)
    ]
    assert verdicts[0]["p_value"].min() > 0.01
    assert verdicts[1].set_index("statistic").loc["distance", "verdict"] == "fails"


@pytest.mark.slow
def test_rounds_with_their_own_ranges_of_reward_are_checked_alike():
    table = choice.simulate("grid:4x3", participants=20, picks=11)
    stretch = np.where(table["participant"].astype(int) % 2, 8, 1)
    stretched = table.assign(**{name: table[name] * stretch for name in ("y", "y_min", "y_max")})
    fit = choice.fit(table, "rbf:none")
    plain, other = (
        choice.check(each, fit).cells.query("statistic == 'reaction'")["observed"]
        for each in (table, stretched)
    )
    np.testing.assert_allclose(other, plain)


@pytest.mark.slow
@pytest.mark.longest
def test_formulas_and_nuts_find_a_difference_between_groups():
    claim = {"formulas": "bonus ~ group + (1 | participant)"}
    effects = {"group[b]": -0.6, "1|participant": 0.2}
    table = choice.simulate(
        "grid:4x3",
        participants=16,
        rounds=4,
        picks=11,
        groups={"group": "a,b"},
        effects=effects,
        **claim,
    )
    sampling = {"method": "nuts", "chains": 1, "warmup": 150, "draws": 200}
    rows = [choice.fit(table, **claim, **it).contrasts.iloc[0] for it in ({}, sampling)]
    assert abs(rows[0]["estimate"] + 0.6) < 3 * rows[0]["se"] < 0.6
    assert abs(rows[0]["estimate"] - rows[1]["estimate"]) < 0.5 * rows[0]["se"]


@pytest.mark.slow
def test_recovery_tells_the_learners_apart():
    # The GP at a length of zero mimics the mean tracker, but for noisy rewards that are repeated.
    vary = {"noise": "uniform:2,4", "temperature": "loguniform:0.03,0.1"}
    size = {"participants": 4, "picks": 11, "repeats": 8, "feedback_noise": 0.2, "vary": vary}
    found = choice.recover("grid:4x3", ["rbf", "mean_tracker"], **size)
    assert np.diag(found.confusion).min() > 0.8
    assert (found.parameters.query("model == 'rbf'")["rank_correlation"] > 0.8).all()


@pytest.mark.slow
def test_the_commands_draw_their_pictures(command, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people.to_csv("people.csv", index=False)
    people.rename(columns={"x1": "x"}).drop(columns="x2").to_csv("line.csv", index=False)
    for place, words in enumerate(
        [
            "predict people.csv",
            "predict line.csv --by task",
            "predict line.csv",
            "fit people.csv --model rbf:none",
            "compare people.csv --model rbf:none --folds 2",
            "simulate grid:4x3 --picks 11 --rounds 4 --observed people.csv --summary",
        ]
    ):
        assert command("choice", *words.split(), "--plot", f"{place}.png")[0] == 0
        assert (tmp_path / f"{place}.png").exists()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"x": [0, 1, 7]},
            {"options": "grid:3"},
            "index 2, column 'x': '7' .* not among the options",
        ),
        ({"y": [1, None, 2]}, {}, "index 1, column 'y': an empty cell is no reward"),
        ({"x": [0, None, 1]}, {}, "is no option"),
        ({"x": 1}, {}, "only one option"),
        ({}, {"options": "grid:40x40"}, "1,600 options, past the limit of 1,024"),
        ({}, {"options": "grid:3x3"}, "the options have 2"),
        ({"phase": "train"}, {}, "not one of: choice, given"),
        ({"phase": "given"}, {}, "no pick with the phase 'choice'"),
        ({}, {"model": function.LastY()}, "LastY has no sd"),
    ],
)
def test_faults_are_named(change, options, message):
    table = pd.DataFrame({"x": [0, 1, 2], "y": [1, 0, 2]}).assign(**change)
    with pytest.raises(induce.InputError, match=message):
        choice.predict(table, **options)


def test_tables_past_the_limits_are_refused():
    table = pd.DataFrame({"x": np.arange(2000), "y": 1})
    with pytest.raises(induce.InputError, match="2,000 options"):
        choice.predict(table)
    with pytest.raises(induce.InputError, match="index 512: a round has over 512 picks"):
        choice.predict(table.assign(x=table["x"] % 2))


def test_peoples_picks_are_no_design(people):
    with pytest.raises(induce.InputError, match="must list each of the 12 options once"):
        choice.simulate(people)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"x": [0, 1, 3]}, "leave gaps"),
        ({"round": [1, 1, 2]}, "add --column task=round"),
        ({"trial": [1, 10, 2]}, "index 2: 'trial' falls"),
    ],
)
def test_likely_slips_get_a_note(change, note, caplog):
    choice.predict(pd.DataFrame({"x": [0, 1, 2], "y": [1, 0, 2]}).assign(**change), "no_learning")
    assert note in caplog.text


@pytest.mark.parametrize(
    ("ends", "y_range", "note"),
    [
        ({"y_min": 0, "y_max": 75}, (25, 75), "own y_min and y_max are used"),
        ({"y_max": 75}, None, "No y_min is declared, so the scale is taken as 30 to 75"),
        ({"y_min": 25}, None, "No y_max is declared, so the scale is taken as 25 to 60"),
        ({"y_min": [25, 25, None, None], "y_max": 75}, None, "declared for 1 round"),
        ({"y_min": [25, None, 25, None], "y_max": 75}, None, ""),
        ({"y_max": 75}, (25, 75), ""),
    ],
)
def test_a_scale_that_is_not_the_one_given_gets_a_note(ends, y_range, note, caplog):
    picks = pd.DataFrame({"task": [1, 1, 2, 2], "x": [0, 1, 1, 0], "y": [30, 40, 50, 60], **ends})
    choice.predict(picks, "no_learning", options=picks[:2], x_range=(0, 1), y_range=y_range)
    assert note in caplog.text if note else not caplog.text


def test_an_effect_on_a_lapse_of_zero_gets_a_note(caplog):
    study = {"groups": {"g": "a,b"}, "formulas": "lapse ~ g", "effects": {"g[b]": 1}, "picks": 2}
    choice.simulate("grid:4", "no_learning", participants=2, settings={"lapse": 0.1}, **study)
    assert "on its bound" not in caplog.text
    choice.simulate("grid:4", "no_learning", participants=2, **study)
    assert "--set lapse=VALUE" in caplog.text


def test_what_a_design_or_a_list_of_options_cannot_say_is_noted(caplog):
    design = pd.DataFrame({"task": [*"aaabbb"], "x": [0, 1, 2] * 2, "y": 1.0, "phase": "given"})
    ranges = {"x_range": (0, 2), "y_range": (0, 2)}
    picks = choice.simulate(design, "no_learning", rounds=1, picks=2, **ranges)
    assert "phase is not used" in caplog.text and "first 1 of the design's 2" in caplog.text
    choice.predict(picks, "no_learning", options=design)
    assert "list different options" not in caplog.text
    choice.predict(picks, "no_learning", options=design[:5])
    assert "list different options" in caplog.text


@pytest.mark.parametrize("are_numbered_alike", [False, True])
def test_rounds_that_each_offer_their_own_arms_are_noted(caplog, are_numbered_alike):
    rng, task = np.random.default_rng(0), np.arange(6).repeat(20)
    arm = rng.integers(2, size=len(task)) + (0 if are_numbered_alike else 2 * task)
    choice.predict(
        pd.DataFrame({"task": task, "x": arm, "y": rng.random(len(task))}), "mean_tracker"
    )
    assert ("No round has picks of more than 2 options" in caplog.text) != are_numbered_alike


def test_rewards_far_from_the_declared_range_are_noted(people, caplog):
    picks = people[["participant", "task", "x1", "x2", "y"]]
    choice.predict(picks, **SCALE)
    assert not caplog.text
    choice.predict(picks.assign(y=picks["y"].mask(picks.index == 3, -999)), **SCALE)
    assert "1 value outside the declared range, of which -999" in caplog.text
    choice.predict(picks.assign(y=picks["y"] / 100), **SCALE)
    assert "a tiny part of its declared range" in caplog.text


def test_a_fit_that_brings_more_options_than_a_task_had_is_noted(people, caplog):
    fit = choice.fit(people, "mean_tracker", starts=1)
    choice.predict(people, fit=fit)
    assert "The options are the fit's" not in caplog.text
    choice.predict(people.assign(x1=people["x1"] % 2), fit=fit)
    assert "The options are the fit's 12, and only 6 are picked here" in caplog.text


def test_named_options_are_told_to_be_numbered():
    with pytest.raises(induce.InputError, match="If the options have names, number them"):
        choice.predict(pd.DataFrame({"x": ["A", "B"], "y": [0, 1]}))
