import { useId, type ReactNode } from "react";
import { Link, useLocation } from "wouter";

interface Headed {
  title: string;
  /** One sentence on what it is for. */
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, about, actions, children }: Headed) {
  return (
    <div className="page">
      <title>{`${title} · Duet`}</title>
      <header className="heading">
        <div>
          <h1>{title}</h1>
          {about && <div className="muted">{about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Section({ title, about, actions, children }: Headed) {
  const id = useId();
  return (
    <section className="stack" aria-labelledby={id}>
      <div className="heading">
        <div>
          <h2 id={id}>{title}</h2>
          {about && <div className="muted">{about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** The tab whose address is the longest beginning of `current`, or else of the page's own, is marked. */
export function Tabs(props: {
  label: string;
  tabs: [name: string, path: string][];
  current?: string;
  small?: boolean;
}) {
  const [location] = useLocation();
  const matching = props.tabs
    .map(([, path]) => path)
    .filter((path) => (props.current ?? location).startsWith(path));
  const current = matching.toSorted().at(-1);
  return (
    <nav className={props.small ? "tabs small" : "tabs"} aria-label={props.label}>
      {props.tabs.map(([name, path]) => (
        <Link key={path} href={path} aria-current={path === current ? "page" : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
}
