import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { ActionButton } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Notice, Prose } from "../../ui/Notice";
import { describeRates } from "../billing/wording";

const REFRESH = graphql(`
  mutation RefreshCatalog($provider: String) {
    refreshCatalog(provider: $provider) {
      ... on CatalogRefresh {
        providers {
          uid
          name
          listError
        }
        priceChanges {
          model {
            uid
            name
          }
          after {
            tiers {
              input
              cachedInput
              output
            }
          }
        }
      }
    }
  }
`);

/** Of one provider, or of them all. */
export function Refresh({ provider }: { provider?: string }) {
  const tell = useTell();
  async function refresh() {
    const { providers, priceChanges } = await act(REFRESH, { provider });
    tell(
      "Lists and prices",
      <>
        {!providers.length && <p>No provider that is on has a list to read.</p>}
        {providers.map(({ uid, name, listError }) => (
          <Notice key={uid} tone={listError ? "bad" : "good"}>
            <p>
              The list of {name} {listError ? "could not be read." : "was read."}{" "}
              {listError && <Prose text={listError} />}
            </p>
          </Notice>
        ))}
        {!priceChanges.length && <p>No published price changed.</p>}
        {priceChanges.map(
          (
            {
              model,
              after: {
                tiers: [base],
              },
            },
            at,
          ) => (
            <p key={at}>
              <span className="strong">{model.name}</span> has a new published price
              {base && `: ${describeRates(base)}`}.
            </p>
          ),
        )}
      </>,
    );
  }
  return (
    <ActionButton
      label={provider ? "Read its list" : "Refresh lists and prices"}
      look={provider ? "quiet" : undefined}
      onClick={refresh}
    />
  );
}
