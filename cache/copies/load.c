/* Brings the catalog's copies into memory: all in the background, and any on demand meanwhile.
 * A row is taken in once: by whoever passes it (loaded_id) or claims it first. */
#include "internal.h"

struct claim {
        struct table_entry entry;
        struct copy *copy; /* A reference. */
};

struct page {
        struct shelf *shelf;
        struct inventory *inventory;
};

static struct claim *find_claim(struct shelf *shelf, uint64_t id)
{
        struct table_entry *entry = table_find(&shelf->claimed, hash_number(id));

        return entry ? CONTAINER_OF(entry, struct claim, entry) : NULL;
}

static void add_claim(struct shelf *shelf, struct claim *claim, struct copy *copy)
{
        claim->copy = copy;
        table_insert(&shelf->claimed, &claim->entry, hash_number(copy->id));
}

bool load_is_claimed(struct shelf *shelf, uint64_t id)
{
        return find_claim(shelf, id) != NULL;
}

void load_drop_claims(struct shelf *shelf)
{
        struct table_entry *next;

        for (struct table_entry *entry = table_step(&shelf->claimed, NULL); entry; entry = next) {
                struct claim *claim = CONTAINER_OF(entry, struct claim, entry);

                next = table_step(&shelf->claimed, entry);
                copy_release(claim->copy);
                free(claim);
        }
        table_clear(&shelf->claimed);
}

/* Retired, until the caller puts it in the index. */
static struct copy *create_with_file(struct shelf *shelf, uint64_t id,
                                     const struct version *version)
{
        struct copy *copy = copy_create(shelf->copies, version);

        if (copy) {
                copy->id = id;
                copy->disk = (uint8_t)shelf->disk;
                copy->placed = true;
                copy->retired = true;
        }
        return copy;
}

/* Of two copies of one inode, the later one stays. */
static void enter(struct copy *copy)
{
        struct copy *rival = index_find(copies_of(copy), copy->version.inode);

        if (copy->stored_count == 0 || (rival && (!rival->id || rival->id > copy->id))) {
                copy_doom(copy);
                return;
        }
        if (rival)
                copy_retire(rival);
        copy->retired = false;
        table_insert(&copies_of(copy)->by_inode, &copy->entry, hash_number(copy->version.inode));
}

static int restore(struct shelf *shelf, const struct extents_row *row, struct copy **restored)
{
        if (row->version.size_bytes == 0 || row->version.size_bytes > MAX_COPY_BYTES ||
            row->present_bytes != howmany(row->version.size_bytes, 8 * EXTENT_BYTES))
                return -EUCLEAN;

        struct copy *copy = create_with_file(shelf, row->id, &row->version);

        if (!copy)
                return -ENOMEM;
        if (treat_assign(copy, &row->treatment, row->user) < 0) {
                free(copy);
                return -ENOMEM;
        }
        copy->seal = row->seal;
        for (uint32_t i = 0; i < copy_extent_count(copy); i++) {
                if (row->present[i / 8] & 1U << i % 8) {
                        extent_set_state(copy, i, EXTENT_SYNCED);
                        order_add(copy, i, shelf->copies->started_ms);
                }
        }
        /* Loans are not recorded, and a mapping outlives any worker. */
        copy->ever_lent = copy_is_whole(copy);
        store_charge(shelf->copies->store, shelf->disk, copy_charged_bytes(copy));
        enter(copy);
        *restored = copy;
        return 0;
}

static bool is_waiting(struct shelf *shelf, uint64_t id)
{
        return id > shelf->loaded_id && id < store_first_id(shelf->copies->store) &&
               !find_claim(shelf, id);
}

static int claim_row(void *context, const struct extents_row *row)
{
        struct shelf *shelf = context;
        AUTO_LOCK(&shelf->copies->mutex);
        struct copy *copy;

        if (!is_waiting(shelf, row->id))
                return 0;

        AUTO_FREE struct claim *claim = malloc(sizeof(*claim));
        int error = claim ? restore(shelf, row, &copy) : -ENOMEM;

        if (!error)
                add_claim(shelf, take_pointer(&claim), copy);
        return error;
}

static bool must_ask(struct shelf *shelf, uint64_t inode)
{
        AUTO_LOCK(&shelf->copies->mutex);

        return shelf->loaded_id != UINT64_MAX && !index_find(shelf->copies, inode) &&
               !shelf_has_failed(shelf);
}

void load_inode(struct copies *copies, uint64_t inode)
{
        for (unsigned disk = 0; disk < copies->shelf_count && copies->loading_count > 0; disk++)
                if (must_ask(&copies->shelves[disk], inode))
                        (void)extents_of_inode(copies->catalog, disk, inode, claim_row,
                                               &copies->shelves[disk]);
}

static int make_room(struct inventory *inventory)
{
        if (inventory->count < inventory->capacity)
                return 0;

        size_t capacity = MAX(2 * inventory->capacity, 1024);
        struct inventory_item *items = reallocarray(inventory->items, capacity, sizeof(*items));

        if (!items)
                return -ENOMEM;
        inventory->items = items;
        inventory->capacity = capacity;
        return 0;
}

static int load_row(void *context, const struct extents_row *row)
{
        struct shelf *shelf = ((struct page *)context)->shelf;
        struct inventory *inventory = ((struct page *)context)->inventory;
        int error = make_room(inventory);
        AUTO_LOCK(&shelf->copies->mutex);

        if (error || shelf->copies->stopping)
                return error ? error : -ECANCELED;
        /* Nothing is written before the load ends, so the row cannot be this worker's. */
        if (row->id <= shelf->loaded_id || row->id >= store_first_id(shelf->copies->store))
                return -EUCLEAN;
        if (is_waiting(shelf, row->id)) {
                struct copy *copy;

                error = restore(shelf, row, &copy);
                if (error)
                        return error;
                copy_release(copy);
        }
        shelf->loaded_id = row->id;
        inventory->items[inventory->count++] =
                (struct inventory_item){.id = row->id, .inode = row->version.inode};
        return 0;
}

int load_shelf(struct shelf *shelf, struct inventory *inventory)
{
        struct copies *copies = shelf->copies;
        struct page page = {shelf, inventory};
        size_t count;
        int error;

        /* Only this thread changes loaded_id. */
        if (shelf->loaded_id == UINT64_MAX)
                return 0;
        do {
                count = inventory->count;
                error = extents_page(copies->catalog, shelf->disk, shelf->loaded_id, load_row,
                                     &page);
        } while (!error && inventory->count > count);
        /* Files that are not loaded get swept, so a passing error must not end the load. */
        if (error && ((error != -ENODEV && error != -EUCLEAN) || shelf_has_failed(shelf)))
                return error;
        AUTO_LOCK(&copies->mutex);
        shelf->loaded_id = UINT64_MAX;
        copies->loading_count--;
        return 0;
}

/* A lent file is whole, whatever was recorded of it. One that the catalog does not have in full
 * lacks checksums, so it only serves those who hold it. */
static void account_for_loan(struct copy *copy)
{
        copy->ever_lent = true;
        if (copy_is_whole(copy) && !copy->retired)
                return;

        uint64_t charged_bytes = copy_charged_bytes(copy);

        copy_retire(copy);
        for (uint32_t i = 0; i < copy_extent_count(copy); i++)
                extent_set_state(copy, i, EXTENT_LEAVING);
        store_charge(copies_of(copy)->store, copy->disk, copy_charged_bytes(copy) - charged_bytes);
}

struct copy *copies_adopt(struct copies *copies, uint64_t id, const struct version *version)
{
        int disk = copies->shelf_count > 1 ? store_locate(copies->store, id) : 0;
        struct shelf *shelf = &copies->shelves[MAX(disk, 0)];

        (void)extents_of_inode(copies->catalog, shelf->disk, version->inode, claim_row, shelf);
        AUTO_LOCK(&copies->mutex);
        struct claim *claim = find_claim(shelf, id);

        if (!claim) {
                claim = malloc(sizeof(*claim));
                struct copy *copy = claim ? create_with_file(shelf, id, version) : NULL;

                if (!copy) {
                        free(claim);
                        return NULL;
                }
                add_claim(shelf, claim, copy);
        }
        account_for_loan(claim->copy);
        return copy_hold(claim->copy);
}
