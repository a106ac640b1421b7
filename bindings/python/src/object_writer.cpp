#include "object_writer.hpp"

#include "protocol/failure.hpp"

namespace ringstep::python {

using internal::Encoder;
using internal::Tag;

namespace {

/// A nested dict with more opaque values than this is one opaque value itself.
constexpr int kMostOpaqueItems = 8;

bool write_text(nb::handle text, Tag tag, Encoder& encoder) {
  Py_ssize_t size = 0;
  const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (utf8 == nullptr) {
    PyErr_Clear();  // The string has a lone surrogate, which UTF-8 cannot hold.
    return false;
  }
  encoder.blob(tag, {utf8, static_cast<size_t>(size)});
  return true;
}

bool write_leaf(nb::handle object, Encoder& encoder) {
  PyObject* raw = object.ptr();
  if (PyUnicode_CheckExact(raw)) return write_text(object, Tag::kString, encoder);
  if (PyFloat_CheckExact(raw)) {
    encoder.real(PyFloat_AS_DOUBLE(raw));
  } else if (PyLong_CheckExact(raw)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow != 0) return false;
    encoder.integer(number);
  } else if (PyBool_Check(raw)) {
    encoder.boolean(raw == Py_True);
  } else if (raw == Py_None) {
    encoder.none();
  } else if (const auto scalar = as_scalar(object)) {
    encoder.scalar(scalar->dtype, scalar->data);
  } else if (const auto dtype = array_dtype(object)) {
    if (shape_of(object).size() > RINGSTEP_MAX_RANK) return false;
    encoder.array(*dtype, shape_of(object), data_of(contiguous(object)));
  } else if (PyBytes_CheckExact(raw)) {
    encoder.blob(Tag::kBytes, view_of(nb::borrow<nb::bytes>(object)));
  } else {
    return false;
  }
  return true;
}

}  // namespace

ObjectWriter::Outcome ObjectWriter::plain(nb::handle object, Encoder& encoder, int depth) {
  if (depth > internal::kMostDepth) return Outcome::kTooDeep;
  if (write_leaf(object, encoder)) return Outcome::kWritten;
  PyObject* raw = object.ptr();
  if (PyList_CheckExact(raw) || PyTuple_CheckExact(raw) || PyDict_CheckExact(raw)) {
    return items(object, encoder, depth);
  }
  return reduced(object, encoder, depth);
}

ObjectWriter::Outcome ObjectWriter::items(nb::handle container, Encoder& encoder, int depth) {
  const size_t count = nb::len(container);
  size_t seen = 0;
  Outcome outcome = Outcome::kWritten;
  if (PyDict_CheckExact(container.ptr())) {
    encoder.container(Tag::kDict, count);
    for (const auto& [key, item] : nb::borrow<nb::dict>(container)) {
      const nb::object held = nb::borrow(item);
      outcome = plain(nb::object(nb::borrow(key)), encoder, depth + 1);
      if (outcome == Outcome::kWritten) outcome = plain(held, encoder, depth + 1);
      if (outcome != Outcome::kWritten) return outcome;
      ++seen;
    }
  } else {
    encoder.container(PyList_CheckExact(container.ptr()) ? Tag::kList : Tag::kTuple, count);
    for (; std::cmp_less(seen, PySequence_Fast_GET_SIZE(container.ptr())); ++seen) {
      const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(container.ptr(), seen));
      outcome = plain(item, encoder, depth + 1);
      if (outcome != Outcome::kWritten) return outcome;
    }
  }
  // A hook runs Python, which lets another thread change the container.
  if (seen != count) throw std::runtime_error("a container changed size while it was being sent");
  return outcome;
}

ObjectWriter::Outcome ObjectWriter::reduced(nb::handle object, Encoder& encoder, int depth) {
  const nb::object parts = hooks_.attr("reduce")(object);
  if (parts.is_none()) return Outcome::kOpaque;
  write_text(nb::object(parts[0]), Tag::kInstance, encoder);
  return plain(nb::object(parts[1]), encoder, depth + 1);
}

void ObjectWriter::value(nb::handle object, std::string& out) {
  Encoder encoder(out);
  const size_t start = out.size();
  if (plain(object, encoder, 0) == Outcome::kWritten) return;
  out.resize(start);
  encoder.blob(Tag::kPickle, view_of(nb::bytes(hooks_.attr("dumps")(object))));
}

void ObjectWriter::opaque(nb::handle object, nb::handle key, Encoder& encoder) {
  const nb::object stand_in = hooks_.attr("stand_in")(object, key);
  if (PyBytes_Check(stand_in.ptr()))
    return encoder.blob(Tag::kPickle, view_of(nb::bytes(stand_in)));
  remotes_.push_back(nb::cast<uint64_t>(stand_in[0]));
  if (nb::cast<bool>(stand_in[2])) hooks_.attr("kept")[nb::int_(remotes_.back())] = object;
  encoder.remote(remotes_.back(), nb::str(nb::object(stand_in[1])).c_str());
}

void ObjectWriter::release(uint64_t remote) const {
  hooks_.attr("kept").attr("pop")(remote, nb::none());
}

void ObjectWriter::forget_remotes(size_t keep) {
  for (; remotes_.size() > keep; remotes_.pop_back()) release(remotes_.back());
}

ObjectWriter::Outcome ObjectWriter::info_items(nb::handle dict, Encoder& encoder, int depth) {
  if (depth >= internal::kMostDepth) return Outcome::kTooDeep;
  size_t left = nb::len(dict);
  encoder.container(Tag::kDict, left);
  int opaque_items = 0;
  for (const auto& [borrowed_key, borrowed_item] : nb::borrow<nb::dict>(dict)) {
    const nb::object key = nb::borrow(borrowed_key);
    const nb::object item = nb::borrow(borrowed_item);
    --left;
    if (depth == 0) {
      value(key, encoder.buffer());
    } else if (const Outcome outcome = plain(key, encoder, depth + 1);
               outcome != Outcome::kWritten) {
      return outcome;
    }
    const size_t start = encoder.buffer().size();
    const size_t remotes = remotes_.size();
    const Outcome outcome = PyDict_CheckExact(item.ptr()) ? info_items(item, encoder, depth + 1)
                                                          : plain(item, encoder, depth + 1);
    if (outcome == Outcome::kWritten) {
      if (depth == 0 && remotes_.size() > remotes) keys_with_remotes_.push_back(key);
      continue;
    }
    if (outcome == Outcome::kTooDeep && depth == 0 &&
        !nb::cast<bool>(hooks_.attr("pickles_deep_infos"))) {
      throw internal::EnvRaised(internal::FailureKind::kValueError,
                                std::string("info[") + nb::repr(key).c_str() +
                                    "] is cyclic, or nested more than 64 deep");
    }
    if (depth > 0 && (outcome == Outcome::kTooDeep || ++opaque_items > kMostOpaqueItems)) {
      return outcome;
    }
    encoder.buffer().resize(start);
    forget_remotes(remotes);
    opaque(item, key, encoder);
    if (depth == 0 && remotes_.size() > remotes) keys_with_remotes_.push_back(key);
  }
  if (left != 0) throw std::runtime_error("the info changed size while it was being sent");
  return Outcome::kWritten;
}

nb::object ObjectWriter::copy_without_remotes(nb::handle dict) {
  nb::object copy = own(PyDict_Copy(dict.ptr()));
  for (const nb::object& key : std::exchange(keys_with_remotes_, {})) nb::del(copy[key]);
  return copy;
}

void ObjectWriter::info(nb::handle dict, std::string& out) {
  keys_with_remotes_.clear();
  if (PyDict_GET_SIZE(dict.ptr()) == 0) return;
  remotes_.clear();
  Encoder encoder(out);
  const size_t start = out.size();
  try {
    info_items(dict, encoder, 0);
  } catch (...) {
    out.resize(start);
    forget_remotes(0);
    throw;
  }
}

}  // namespace ringstep::python
