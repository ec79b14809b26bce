/* Reading folders. */
#pragma once

/* An open folder's listing, and the place in it. */
struct folder_cursor;

/* fd is the memfd in which an earlier worker saved the listing, or -1. */
struct folder_cursor *folder_cursor_create(int fd);
/* Takes NULL. */
void folder_cursor_free(struct folder_cursor *cursor);
