"""The playground's own JavaScript and CSS.

In the scripts, KEY stands for the prefix of the stored fields, and LISTED for the names in the picker's list.
"""

# A request carries a stamp of its text, which the server copies into the answer. An answer for any other text
# than the box's is hidden, after a moment so that the page does not flicker while the server keeps up.
ON_LOAD = """
window.stampOf = text => {
    let hash = 0;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619) + 1 | 0;
    return `${text.length}:${hash}`;
};
// Session storage ends with the tab. Local storage would leave the text for any later app on this port.
window.store = (field, value) => {
    try {
        sessionStorage.setItem(KEY + field, JSON.stringify(value));
    } catch {
        sessionStorage.setItem(KEY + field, '""');  // the text is over the quota
    }
};
const outdated = document.head.appendChild(document.createElement("style"));
document.addEventListener("input", ({target}) => {
    // Gradio's own events stop once the server is lost, so what is typed is stored from here.
    const field = target.closest("#text, #price")?.id;
    if (field) store(field, target.value);
    if (field == "text") {
        outdated.textContent = `.hft [data-stamp]:not([data-stamp="${stampOf(target.value)}"])
            {animation: hft-hide 0s .3s forwards}`;
    }
}, true);
// Gradio names a pick's button after the pick's place in the list of choices, as in "Remove 0".
new MutationObserver(() => {
    for (const button of document.querySelectorAll(".token > .token-remove")) {
        const name = `Remove ${button.parentElement.textContent.trim()}`;
        if (button.title != name) button.title = name;
    }
}).observe(document.body, {subtree: true, childList: true, characterData: true, attributeFilter: ["title"]});
document.addEventListener("click", async ({target}) => {
    if (target.matches(".hft .copy")) {
        await navigator.clipboard.writeText(target.closest("section").querySelector(".ids").textContent);
        target.textContent = "Copied";
        setTimeout(() => target.textContent = "Copy ids", 1500);
    }
});
"""

WITH_STAMP = "(text, picked, price) => [text, picked, price, stampOf(text)]"
# Enter adds whatever is typed. The exact name wins, then the first listed name that holds the text.
# Any other text stays as it is, since it may name a model that is not listed.
COMPLETE = """picked => {
    const complete = name => {
        const matches = LISTED.filter(listed => listed.toLowerCase().includes(name.toLowerCase()));
        return matches.find(listed => listed == name) ?? matches.find(listed => listed.length == name.length)
            ?? matches[0] ?? name;
    };
    const names = [...new Set(picked.filter(name => name.trim()).map(name => complete(name.trim())))];
    store("picked", names);
    // An empty update changes nothing. A new list would count as a change, and so run this again.
    return [JSON.stringify(names) == JSON.stringify(picked) ? {__type__: "update"} : names];
}"""
# Gradio would compare the old and new results element by element, which takes longer than replacing them.
SHOW_RESULTS = "watch('value', () => element.firstElementChild.innerHTML = props.value)"
RESTORE = """(...defaults) => ["text", "picked", "price"].map(
    (field, index) => JSON.parse(sessionStorage.getItem(KEY + field)) ?? defaults[index]
)"""

STYLE = """
@keyframes hft-hide{to{visibility:hidden}}
.hft header{display:flex;align-items:baseline;justify-content:space-between;gap:.6em}
.hft .copy{flex:none;padding:.1em .7em!important;font-size:13px!important;cursor:pointer}
.hft .tokens>div{content-visibility:auto;contain-intrinsic-size:auto 20em}
#text textarea{unicode-bidi:plaintext;text-align:start!important}
.token>span{overflow-wrap:anywhere;min-width:0}
@media(max-width:480px){.gradio-container .main{padding:8px!important}.html-container{padding:0!important}}
"""
