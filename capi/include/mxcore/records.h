/** RecordIO files (.rec) with their indexes (.idx), and the records that hold images.
 *  Everything here is since ABI 1.0. */
#ifndef MXCORE_RECORDS_H
#define MXCORE_RECORDS_H

#include "mxcore/common.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** An immutable string of bytes. Threads may share it. */
typedef struct core_bytes core_bytes;

/** The bytes last as long as the handle. */
CORE_API core_status core_bytes_get(const core_bytes* bytes, const void** data, int64_t* size);
CORE_API void core_bytes_free(core_bytes* bytes);

/** Writes a file whole or not at all, as the library writes its own.
 *  @param companions  NULL, or paths and texts in turn with NULL at the end: files that are replaced in the same step,
 *                     as far as this library's readers go. They know "NAME.classes" beside "NAME.rec" or "NAME.lst". */
CORE_API core_status core_file_save(const char* path, const void* bytes, int64_t size, const char* const* companions);

/** A .rec file open for reading. It has no position, so threads and forked children may share it. */
typedef struct core_record_reader core_record_reader;

CORE_API core_status core_record_reader_open(const char* path, core_record_reader** out);
CORE_API void core_record_reader_free(core_record_reader* reader);

/** The record at `offset`, or NULL if that is the end of the file. The first record is at 0.
 *  @param next  The offset of the record after it. */
CORE_API core_status core_record_reader_read(const core_record_reader* reader, int64_t offset, core_bytes** out,
                                             int64_t* next);
/** The first offset from `offset` on at which a record begins, or the file's size. This is the way past damage. */
CORE_API core_status core_record_reader_find(const core_record_reader* reader, int64_t offset, int64_t* found);

/** The keys and offsets of a reader's records. It is immutable, and threads and forked children may share it.
 *  A key is text, as it is in the file; most are whole numbers, such as "17". Of equal keys, the last one counts. */
typedef struct core_record_index core_record_index;

/** @param index_path  The .idx file, or NULL to scan the records. Their keys are then their ids, if all are image
 *                    records with different ones, and otherwise "0", "1" and so on. */
CORE_API core_status core_record_index_open(const core_record_reader* reader, const char* index_path,
                                            core_record_index** out);
CORE_API void core_record_index_free(core_record_index* index);

CORE_API core_status core_record_index_count(const core_record_index* index, int64_t* count);
/** The keys of the entries from `begin` up to `end`, in the order of the .idx file, and their int64 offsets. */
CORE_API core_status core_record_index_entries(const core_record_index* index, int64_t begin, int64_t end,
                                               core_strings** keys, core_tensor** offsets);
/** The offset of the record with this key, or -1 if there is none. */
CORE_API core_status core_record_index_find(const core_record_index* index, const char* key, int64_t* offset);
/** The record with this key, or NULL if there is none.
 *  @param next  The offset of the record after it in the .rec file, or -1 if there is no such key. */
CORE_API core_status core_record_index_read(const core_record_index* index, const char* key, core_bytes** out,
                                            int64_t* next);

/** Writes a .rec file, and its .idx file if asked. Whatever is at the paths stays as it was until the commit.
 *  Threads may share it, and take turns. A forked child cannot use it. */
typedef struct core_record_writer core_record_writer;

/** @param index_path  NULL for no index. */
CORE_API core_status core_record_writer_create(const char* path, const char* index_path, core_record_writer** out);
/** Discards the records unless they were committed. */
CORE_API void core_record_writer_free(core_record_writer* writer);

/** Appends a record of less than 512 MiB.
 *  @param key     Its key in the index, or NULL to leave it out of that.
 *  @param offset  Where it begins. */
CORE_API core_status core_record_writer_write(core_record_writer* writer, const char* key, const void* bytes,
                                              int64_t size, int64_t* offset);
/** Adds a file, such as "NAME.classes", that the commit puts in place together with the records. */
CORE_API core_status core_record_writer_attach(core_record_writer* writer, const char* path, const void* bytes,
                                               int64_t size);
/** The offset that the next record will have. */
CORE_API core_status core_record_writer_size(const core_record_writer* writer, int64_t* size);
/** Puts the files in place, in one step. Nothing can be written afterwards. */
CORE_API core_status core_record_writer_commit(core_record_writer* writer);

/** Makes a record of a label, two ids and an encoded image, which may be empty.
 *  @param label  Of any dtype. Rank 0 is stored as one number, any other as an array. Labels are stored as float32,
 *                and a whole number that this would change, such as 25130987, is refused. */
CORE_API core_status core_image_record_pack(const core_tensor* label, uint64_t id, uint64_t second_id,
                                            const void* bytes, int64_t size, core_bytes** out);
/** @param label         float32, of rank 0 for one number and rank 1 for an array.
 *  @param image_offset  The image is what follows this many of the record's bytes. */
CORE_API core_status core_image_record_unpack(const void* bytes, int64_t size, core_tensor** label, uint64_t* id,
                                              uint64_t* second_id, int64_t* image_offset);

/** Reads im2rec's .lst file, which has an id, labels and a path on each line.
 *  @param ids      Each line's id, in decimal, which is also its record's key.
 *  @param paths    Each line's path, with the bytes that the file has.
 *  @param labels   float32: the labels of all the lines, one after another.
 *  @param lengths  int64: how many of them each line has. */
CORE_API core_status core_image_list_load(const char* path, core_strings** ids, core_strings** paths,
                                          core_tensor** labels, core_tensor** lengths);

/** Reads a text file with one class name on each line, in the order of the labels. */
CORE_API core_status core_class_names_load(const char* path, core_strings** names);

#ifdef __cplusplus
}
#endif
#endif
