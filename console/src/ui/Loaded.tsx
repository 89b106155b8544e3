import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Pages, Read } from "../api/reading";
import { refusalOf } from "../api/refusals";
import { paths } from "../paths";
import { count } from "./format";
import { RefusalNotice } from "./Notice";

/** Data that was read stays on the page when a later reading fails, under the failure. */
export function Loaded<Data>({ read, children }: { read: Read<Data>; children: (data: Data) => ReactNode }) {
  if (read.data === undefined && !read.error) return <Loading />;
  return (
    <>
      {read.error && <Failure read={read} />}
      {read.data !== undefined && children(read.data)}
    </>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status">
      Loading…
    </div>
  );
}

function Failure({ read }: { read: Read<unknown> }) {
  const refusal = refusalOf(read.error);
  if (refusal.code === "NOT_FOUND") {
    return (
      <RefusalNotice
        refusal={{ ...refusal, remedy: "It may have been deleted, or be in another workspace." }}
      >
        <Link href={paths.home}>Go to Home</Link>
      </RefusalNotice>
    );
  }
  return (
    <RefusalNotice refusal={refusal}>
      <div>
        <button type="button" onClick={() => read.refetch()}>
          Try again
        </button>
      </div>
    </RefusalNotice>
  );
}

/** Says what is missing, and in `children` what to do next. */
export function Empty({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="empty">
      <p className="strong">{title}</p>
      {children}
    </div>
  );
}

export function Paged<Node>(props: {
  pages: Pages<Node>;
  empty: ReactNode;
  children: (nodes: Node[]) => ReactNode;
}) {
  const { more, total, isFetchingMore } = props.pages;
  return (
    <Loaded read={props.pages}>
      {(nodes) => (
        <>
          {nodes.length ? props.children(nodes) : props.empty}
          {more && (
            <div className="row">
              <button type="button" onClick={more} disabled={isFetchingMore}>
                Show more
              </button>
              {total !== undefined && (
                <span className="muted">
                  {count(nodes.length)} of {count(total)}
                </span>
              )}
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
