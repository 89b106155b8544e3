const KEY = "duet-theme";

/** `light`, `dark`, or empty to follow the system. */
export const chosenTheme = (): string => localStorage.getItem(KEY) ?? "";

export function applyTheme(theme: string): void {
  localStorage.setItem(KEY, theme);
  document.documentElement.dataset.theme = theme;
}
