import { useSearchParams } from "wouter";

/** State that belongs in the address, such as a filter, so that a link or a reload shows the same. Empty removes it. */
export function useAddressState(name: string): [string, (value: string) => void] {
  const [search, setSearch] = useSearchParams();
  function set(value: string) {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setSearch(next, { replace: true });
  }
  return [search.get(name) ?? "", set];
}
