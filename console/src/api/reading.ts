import { print } from "@0no-co/graphql.web";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { request, requestGranted, type Granted } from "./client";
import type { Operation } from "./graphql";

/** What `Loaded` needs to show a page's data, or its loading or error state. */
export interface Read<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch: () => unknown;
}

export interface Pages<Node> extends Read<Node[]> {
  total: number | undefined;
  /** Null once the last page is in. */
  more: (() => unknown) | null;
  isFetchingMore: boolean;
}

interface Connection<Node> {
  nodes: Node[];
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
  totalCount?: number;
}

interface Options {
  /** Milliseconds between readings, while the tab is in view. */
  every?: number | false;
  enabled?: boolean;
  /** It is around the page, so a job's progress does not read it again. */
  isShell?: boolean;
}

export function useRead<Result, Variables>(
  query: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  { every, enabled, isShell }: Options = {},
): Read<Result> {
  return useQuery({
    queryKey: [print(query), variables],
    queryFn: () => request(query, variables),
    refetchInterval: every,
    enabled,
    meta: { isShell },
  });
}

/** For a query whose only field may be a `Refusal`, which then becomes the error. It is never shown from an earlier visit. */
export function usePreview<Result, Variables>(
  query: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
): Read<Granted<Result>> {
  return useQuery({
    queryKey: [print(query), variables],
    queryFn: () => requestGranted(query, variables),
    gcTime: 0,
  });
}

/** The query takes `$after: String`, and `pick` finds the connection in its result. */
export function usePages<Result, Variables extends { after?: string | null }, Node>(
  query: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  pick: (result: Result) => Connection<Node>,
  { every, enabled }: Options = {},
): Pages<Node> {
  const { data, error, refetch, hasNextPage, fetchNextPage, isFetchingNextPage } = useInfiniteQuery({
    queryKey: [print(query), variables, "pages"],
    queryFn: async ({ pageParam }) => pick(await request(query, { ...variables, after: pageParam })),
    initialPageParam: null as string | null,
    getNextPageParam: ({ pageInfo }) => (pageInfo.hasNextPage ? pageInfo.endCursor : null),
    refetchInterval: every,
    enabled,
  });
  return {
    data: data?.pages.flatMap((page) => page.nodes),
    total: data?.pages[0]?.totalCount,
    error,
    refetch,
    more: hasNextPage ? () => fetchNextPage() : null,
    isFetchingMore: isFetchingNextPage,
  };
}

/** Every page of a list that is chosen from or looked up in. There is no data until the last is in. */
export function useWhole<Node>({ data, error, refetch, more, isFetchingMore }: Pages<Node>): Read<Node[]> {
  useEffect(() => {
    if (!isFetchingMore && !error) more?.();
  }, [more, isFetchingMore, error]);
  return { data: more ? undefined : data, error, refetch };
}
