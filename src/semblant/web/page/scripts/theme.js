// The light or dark theme. This is a classic, blocking script, so that the stored theme applies
// before the first paint. The block keeps its names out of the global scope.
{
  const rootStyle = document.documentElement.style;
  rootStyle.colorScheme = localStorage.getItem("theme") ?? ""; // "" follows the system
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const currentTheme = rootStyle.colorScheme || systemTheme;
    const newTheme = currentTheme === "dark" ? "light" : "dark";
    rootStyle.colorScheme = newTheme === systemTheme ? "" : newTheme;
    localStorage.setItem("theme", rootStyle.colorScheme);
  });
}
