import { createContext, use, useId, useState, type ReactNode } from "react";
import { createPortal } from "react-dom";

export interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children: ReactNode;
}

function showModal(dialog: HTMLDialogElement | null): void {
  if (dialog && !dialog.open) dialog.showModal();
}

/** Open for as long as it is rendered. The browser traps focus in it, and closes it on Escape. */
export function Dialog({ title, onClose, wide, children }: DialogProps) {
  const id = useId();
  return createPortal(
    <dialog ref={showModal} className={wide ? "wide" : undefined} aria-labelledby={id} onClose={onClose}>
      <div className="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>,
    document.body,
  );
}

const Tell = createContext<(title: string, content: ReactNode) => void>(() => {});

/** Shows an action's result. It outlives the button, which the action may well have taken off the page. */
export const useTell = () => use(Tell);

export function Telling({ children }: { children: ReactNode }) {
  const [told, setTold] = useState<{ title: string; content: ReactNode } | null>(null);
  return (
    <Tell value={(title, content) => setTold({ title, content })}>
      {children}
      {told && (
        <Dialog title={told.title} onClose={() => setTold(null)}>
          {told.content}
          <form method="dialog" className="row buttons">
            <button className="primary">Done</button>
          </form>
        </Dialog>
      )}
    </Tell>
  );
}
