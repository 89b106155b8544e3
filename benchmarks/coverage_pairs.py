"""How a coverage test made from one successful tau-bench run treats the other runs of the same task."""

from support.airline import FILES, HAND_OVER, LOOKUPS, pair_scores

TARGET = 0.85
ROWS = [
    ("Usual tests; lookups and the hand-over are read-only", [*LOOKUPS, HAND_OVER], slice(1)),
    ("Usual tests; the hand-over counts as a change", LOOKUPS, slice(1)),
    ("Usual tests; no tool is marked", [], slice(1)),
    ("Tests of a lookup", [*LOOKUPS, HAND_OVER], slice(1, None)),
]


def main() -> None:
    if not FILES:
        raise SystemExit("The public sample conversations are not beside the project.")
    for name, read_only, which in ROWS:
        scores = pair_scores(set(read_only), which)
        good, bad = (scores[succeeded, True] + scores[succeeded, False] for succeeded in (True, False))
        print(
            f"{name}: accepts {scores[True, True]} of {good} successful runs ({scores[True, True] / good:.1%}), "
            f"rejects {scores[False, False]} of {bad} failed ones ({scores[False, False] / bad:.1%})"
        )
    print(f"The target for accepting, in the first row, is {TARGET:.0%}.")


if __name__ == "__main__":
    main()
