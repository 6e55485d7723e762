"""Path loss, fading, link adaptation and the sharing of a band."""
