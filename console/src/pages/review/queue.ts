import { useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { request, requestGranted } from "../../api/client";
import { graphql, type ResultOf, type VariablesOf } from "../../api/graphql";
import { refusalOf, Refused, type Refusal } from "../../api/refusals";
import { LABEL } from "./labels";

const READ = graphql(`
  fragment ReviewedParts on Conversation {
    uid
    id
    startedAt
    turns {
      role
      text
      toolCalls {
        name
        arguments
      }
    }
  }
`);
const QUEUE = graphql(
  `
    query ReviewQueue($agent: String!, $where: ConversationFilter!, $after: String) {
      conversations(agent: $agent, where: $where, first: 10, after: $after) {
        nodes {
          ...ReviewedParts
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  `,
  [READ],
);
const AGAIN = graphql(
  `
    query ReviewAgain($agent: String!, $uid: String!) {
      conversation(agent: $agent, id: $uid) {
        ...ReviewedParts
      }
    }
  `,
  [READ],
);
const READ_AHEAD = 5;
const CHANGED = {
  code: "CONFLICT",
  message: "Its turns changed while you were reading it.",
  remedy: "Reload the page to read it as it is now.",
};

export type Reviewed = ResultOf<typeof READ>;
export type Where = VariablesOf<typeof QUEUE>["where"];
export interface Label {
  passed: boolean;
  note: string;
}

interface Failure {
  conversation: Reviewed;
  refusal: Refusal;
}

/** What was read stays in its place once it is labelled, so that Previous and Undo can return to it. */
export function useQueue(agent: string, where: Where, position: number) {
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: ["review", agent, where],
    queryFn: async ({ pageParam }) =>
      (await request(QUEUE, { agent, where, after: pageParam })).conversations,
    initialPageParam: null as string | null,
    getNextPageParam: ({ pageInfo }) => (pageInfo.hasNextPage ? pageInfo.endCursor : null),
    staleTime: "static",
    gcTime: 0,
  });
  const conversations = data?.pages.flatMap((page) => page.nodes);
  const isShort =
    hasNextPage && !isFetching && !error && position + READ_AHEAD >= (conversations?.length ?? 0);
  useEffect(() => {
    if (isShort) void fetchNextPage();
  }, [isShort, fetchNextPage]);
  return { data: conversations, error, refetch: () => fetchNextPage(), hasMore: hasNextPage };
}

/**
 * A label shows at once and is stored in the background, in order. One that is refused is taken off again.
 * Storing goes on after the reader has left the queue, and `onLateFailure` is then the only way to tell them.
 */
export function useLabels(agent: string, category: string | null, onLateFailure: (failure: Failure) => void) {
  const [saved, setSaved] = useState<Record<string, Label | null>>({});
  const [unsaved, setUnsaved] = useState<{ uid: string; label: Label | null }[]>([]);
  const [failures, setFailures] = useState<Failure[]>([]);
  const line = useRef(Promise.resolve());
  const isSaving = unsaved.length > 0;
  const hasLeft = useRef(false);

  useEffect(() => {
    hasLeft.current = false;
    return () => void (hasLeft.current = true);
  }, []);

  useEffect(() => {
    if (!isSaving) return;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [isSaving]);

  async function store({ uid, turns }: Reviewed, label: Label | null) {
    // The server puts a label on the present turns, which must be the ones that were read.
    const present = label && (await request(AGAIN, { agent, uid })).conversation;
    if (present && JSON.stringify(present.turns) !== JSON.stringify(turns)) throw new Refused(CHANGED);
    await requestGranted(LABEL, { uid, category, passed: label?.passed ?? null, note: label?.note });
  }

  function set(conversation: Reviewed, label: Label | null) {
    const { uid } = conversation;
    setUnsaved((was) => [...was, { uid, label }]);
    line.current = line.current.then(async () => {
      const refusal = await store(conversation, label).then(() => null, refusalOf);
      if (refusal && hasLeft.current) onLateFailure({ conversation, refusal });
      if (!refusal) setSaved((was) => ({ ...was, [uid]: label }));
      setFailures((was) => [
        ...was.filter((each) => each.conversation.uid !== uid),
        ...(refusal ? [{ conversation, refusal }] : []),
      ]);
      setUnsaved((was) => was.slice(1));
    });
  }

  const labels = { ...saved, ...Object.fromEntries(unsaved.map(({ uid, label }) => [uid, label])) };
  return { labels, set, isSaving, failures };
}
