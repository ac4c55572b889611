FROM node:20-bookworm-slim AS build
WORKDIR /app
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:20-bookworm-slim
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist

# A published port reaches only a server that listens on the container's own interface.
ENV SERVER_HOST=0.0.0.0
EXPOSE 8000

# The store, the sign-in and data/audit.log all end up under this folder.
USER node
WORKDIR /home/node
VOLUME /home/node

ENTRYPOINT ["node", "/app/dist/teams-presence.js"]
CMD ["--http"]
