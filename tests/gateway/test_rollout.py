"""A whole rollout: real processes, OpenAI's client, the commands, a WebSocket and four channels."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import openai

from support.provider import error

WATCH = 'subscription {{ rolloutStatus(agent: "{}") {{ stage share candidateModel gates {{ status }} }} }}'


def test_one_candidate_goes_to_full_and_a_second_that_starts_failing_is_rolled_back(trial, receivers):
    client = openai.OpenAI(base_url=f"{trial.server}/api/gateway/v1", api_key=trial.key, max_retries=0)
    numbers = itertools.count()

    def customer(_):
        """Two requests, and then its application says how it ended. An error would be raised."""
        name, said = f"customer-{next(numbers)}", [{"role": "user", "content": "Hi"}]
        how = {"model": "any", "extra_headers": {"Duet-Conversation-Id": name}}
        first = client.chat.completions.with_raw_response.create(messages=said, **how)
        said += [
            {"role": "assistant", "content": first.parse().choices[0].message.content},
            {"role": "user", "content": "Bye"},
        ]
        assert client.chat.completions.create(messages=said, **how).choices[0].message.content == "Yes."
        trial.send({"id": name, "ended": True, "outcomes": {"resolved": True}})
        return first.headers["duet-arm"]

    def customers(number=60):
        with ThreadPoolExecutor(6) as threads:
            return set(threads.map(customer, range(number)))

    def move(stage, *share):
        trial.json("rollout", "move", "--stage", stage, *share, "--reason", "The gates pass")
        trial.settle()

    trial.json("rollout", "set", "--max-error-rate", "0.02", "--max-p95-ms", 20_000)
    with trial.team.subscribe(WATCH.format(trial.uid)) as payloads:
        states = (each["data"]["rolloutStatus"] for each in payloads)

        def watch_until(stage, gates=0):
            return next(
                s for s in states if (s["stage"], s["gates"]) == (stage, [{"status": "PASS"}] * gates)
            )

        def into_split():
            assert trial.json("check", "--candidate")["verdict"] == "pass"
            move("shadow")
            assert customers(12) == {"incumbent"}
            watch_until("SHADOW", 3)
            move("split", "--share", 40)
            assert customers() == {"incumbent", "candidate"}
            watch_until("SPLIT", 7)

        watch_until("PASSTHROUGH")
        into_split()
        move("split", "--share", 60)
        customers()
        assert next(s for s in states if float(s["share"]) == 60 and s["gates"] == [{"status": "PASS"}] * 7)
        move("full")
        watch_until("FULL")
        assert customers(10) == {"candidate"}
        trial.json("rollout", "promote", "--reason", "It has held")

        trial.provider.scripts["cheaper"] = "Yes."
        trial.json(
            "rollout",
            "candidate",
            "--base-url",
            trial.provider.url,
            "--model",
            "cheaper",
            "--price",
            "0.1,0.1,0.2",
        )
        into_split()
        trial.provider.scripts["cheaper"] = lambda _: error(503, "<!channel> overloaded")
        assert customers() == {"incumbent"}
        assert watch_until("PASSTHROUGH")["candidateModel"] == "cheaper"

    trial.settle()
    calls = len(trial.provider.calls["cheaper"])
    customers(10)
    assert len(trial.provider.calls["cheaper"]) == calls
    alert, got = receivers.one_each("ROLLBACK")
    assert (
        alert["title"]
        == got["email"].message["Subject"].removeprefix("[Duet] ")
        == "Support: cheaper was rolled back"
    )
    assert "error rate is above 2%" in got["email"].text
    assert [each["kind"] for each in trial.history()[:9]][::-1] == [
        *["ADVANCED"] * 4,
        "PROMOTED",
        "UPSTREAM_CHANGED",
        "ADVANCED",
        "ADVANCED",
        "BROKE_A_LIMIT",
    ]
